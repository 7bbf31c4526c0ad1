function build(library_folder)
%BUILD Build io.read_measurement, in MATLAB or GNU Octave.
%   BUILD compiles the static library h5frames_c with cargo, and links it into one self-contained MEX file.
%   BUILD(FOLDER) takes the library from that folder instead.

    here = fileparts(mfilename('fullpath'));
    crate = fullfile(fileparts(here), 'c');
    if nargin == 0
        target = fullfile(fileparts(fileparts(here)), 'target');
        if system(sprintf('cargo build --release --manifest-path "%s" --target-dir "%s"', ...
                          fullfile(crate, 'Cargo.toml'), target)) ~= 0
            error('h5frames:build', 'cargo failed; it must be on the PATH');
        end
        library_folder = fullfile(target, 'release');
    end

    inputs = {['-I' fullfile(crate, 'include')], fullfile(here, 'src', 'read_measurement.c')};
    library = fullfile(library_folder, 'libh5frames_c.a');
    [system_libraries, link_flags] = deal({});
    if ispc
        library = fullfile(library_folder, 'h5frames_c.lib');
        system_libraries = {'-lntdll', '-luserenv', '-lws2_32'};
    elseif ~ismac
        system_libraries = {'-lpthread', '-ldl', '-lm'};
        % The code stays mapped after `clear mex`, since a read's threads may still be exiting.
        link_flags = {'-Wl,-z,nodelete', '-Wl,--exclude-libs,ALL', '-Wl,--gc-sections'};
    end
    if ~exist(library, 'file')
        error('h5frames:build', 'there is no %s', library);
    end

    output = fullfile(here, '+io', ['read_measurement.' mexext]);
    if exist('OCTAVE_VERSION', 'builtin')
        [messages, status] = mkoctfile('--mex', '-o', output, inputs{:}, ...
            fullfile(here, 'src', 'octave_array.cc'), library, system_libraries{:}, link_flags{:});
        if status ~= 0
            error('h5frames:build', 'mkoctfile failed\n%s', messages);
        end
    else
        if ~isempty(link_flags)
            link_flags = {['LDFLAGS=$LDFLAGS ' strjoin(link_flags)]};
        end
        mex('-largeArrayDims', '-output', output, link_flags{:}, inputs{:}, library, system_libraries{:});
    end
    rehash;
end
