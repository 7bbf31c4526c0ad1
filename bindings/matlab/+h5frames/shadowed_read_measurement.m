function A = shadowed_read_measurement(arg)
%SHADOWED_READ_MEASUREMENT Call the io.read_measurement that this package hides.
%   io.read_measurement hands it every extension but 'h5', so that PtychoShelves still reads 'cbf' and 'tiff'.

    folder = shadowed_folder();
    if isempty(folder)
        error('ptycho:read:failed', ['h5frames reads only the extension ''h5'', and the path has no other ' ...
                                     'io.read_measurement to read ''%s'''], char(arg.extension));
    end
    reader = reader_in(folder);
    A = reader(arg);
end

% Gives the first folder on the path that has an io.read_measurement and is no copy of this package.
function folder = shadowed_folder()
    for entry = strsplit(path(), pathsep())
        folder = entry{1};
        name = fullfile(folder, '+io', 'read_measurement');
        has_reader = isfile([name '.' mexext()]) || isfile([name '.m']) || isfile([name '.p']);
        if has_reader && ~isfile(fullfile(folder, '+h5frames', [mfilename() '.m']))
            return
        end
    end
    folder = '';
end

% Puts the other reader first for a moment. A handle stays with the function that it found then.
function reader = reader_in(folder)
    if exist('OCTAVE_VERSION', 'builtin')
        % Octave remembers which file a package's function is in, but takes the package for a plain folder too.
        % Changing the working folder instead would make it drop the relative folders of its path.
        package = fullfile(make_absolute_filename(folder), '+io');
        warning('off', 'Octave:addpath-pkg', 'local');
        warning('off', 'Octave:shadowed-function', 'local');
        addpath(package);
        restore = onCleanup(@() rmpath(package));
        reader = @read_measurement;
    else
        previous = cd(folder);
        restore = onCleanup(@() cd(previous));
        reader = @io.read_measurement;
    end
end
