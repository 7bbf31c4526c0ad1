function test_read_measurement()
% Tests io.read_measurement in GNU Octave. The checksums are NumPy's, from fixtures/cases.json.
    previous = cd(fullfile(fileparts(mfilename('fullpath')), '..', '..', '..', 'fixtures'));
    restore = onCleanup(@() cd(previous));

    % Every file in layouts/ holds some of these frames.
    frames = read('layouts/stack.h5', '/entry/data/data');
    expect(uint16(frames), 'read layouts/stack.h5');
    expect(double(frames), 'read layouts/stack.h5 --dtype float64');

    layouts(frames);
    windows(frames);
    failures();
    remedies();
    other_extensions(frames);
    clearing(frames);
    no_second_copy();
    disp('io.read_measurement passes');
end

function layouts(frames)
    assert(class(frames), 'single');
    assert(read({'layouts/stack.h5'}, {'entry/data/'}, 'precision', 'double'), double(frames));
    for threads = {-1, 0, int8(3)}
        assert(read('layouts/stack.h5', '/entry/data/data/', 'nthreads', threads{1}), frames);
    end
    assert(read('layouts/grid.h5', 'raster'), reshape(frames(:, :, 1:6), [24, 18, 3, 2]));
    assert(size(read({'layouts/grid.h5', 'layouts/grid.h5'}, 'raster')), [24, 18, 3, 2, 2]);

    order = [10, 2, 7, 2, 0];
    each = @(format) arrayfun(@(n) sprintf(format, n), order, 'UniformOutput', false);
    assert(read(each('layouts/series/frame_%d.h5'), '/eh5/images'), frames(:, :, order + 1));
    assert(read('layouts/series/frame_3.h5', '/eh5/images'), frames(:, :, 4));
    assert(read('layouts/series/frame_*.h5', '/eh5/images'), frames);
    assert(read('layouts/entries.h5', each('/entry_%d/measurement/data/')), ...
           reshape(frames(:, :, order + 1), [24, 18, 1, 5]));
    assert(read({'layouts/run1.h5'; 'layouts/entries.h5'; 'layouts/run[1].h5'}, ...
                {'/entry/data/data', '/entry_8/measurement/data', '/entry/data/data'}), ...
           reshape(frames(:, :, [2, 9, 1]), [24, 18, 1, 3]));
end

function windows(frames)
    window = @(varargin) read('layouts/stack.h5', '/entry/data/data', varargin{:});
    expect(uint16(window('asize', [7, 7])), 'read layouts/stack.h5 --size 7');
    for type = {'double', 'single', 'uint8', 'int16', 'uint64'}
        edge = window('asize', cast([6, 9], type{1}), 'ctr', cast([2; 20], type{1}));
        expect(uint16(edge), 'read layouts/stack.h5 --center 2,20 --size 6x9');
    end
    % That window starts a row above the frame, and ends a column beyond it.
    padded = zeros([9, 6, 11], 'single');
    padded(1:8, 2:6, :) = frames(17:24, 1:5, :);
    assert(edge, padded);
    expect(uint16(window('asize', [40, 50], 'ctr', [17, 23])), ...
           'read layouts/stack.h5 --center 17,23 --size 40x50');
    assert(window('asize', [], 'ctr', []), frames);
    assert(window('ctr', [10, 12]), cat(2, frames(:, 2:18, :), zeros([24, 1, 11], 'single')));
    [~, at] = max(reshape(frames(:, :, 4), [], 1));
    [column, row] = ind2sub([24, 18], at);
    assert(read('layouts/series/frame_3.h5', '/eh5/images', 'asize', [1, 1], 'ctr', [row, column] - 1), ...
           frames(column, row, 4));

    expect(read('eiger/scan_master.h5', '/entry/data/', 'asize', [128, 128], 'ctr', [431, 566]), ...
           'read eiger/scan_master.h5 --size 128 --center beam --dtype float32');
end

function failures()
    stack = @(varargin) @() read('layouts/stack.h5', '/entry/data/data', varargin{:});
    fails(stack('extension', 'cbf'), 'no other io.read_measurement to read ''cbf''');
    fails(stack('precision', 'half'), 'half');
    fails(stack('precision', 4), 'precision');
    fails(stack('nthreads', 'many'), 'nthreads');
    fails(stack('ctr', [18, 0]), 'stack.h5');
    fails(stack('ctr', [-1, 0]), 'ctr');
    fails(stack('ctr', [1.5, 2]), 'ctr');
    fails(stack('ctr', [NaN, 2]), 'ctr');
    fails(stack('asize', [0, 4]), 'asize');
    fails(stack('asize', 4), 'asize');
    fails(stack('asize', [1e9, 1e9]), 'huge');
    fails(@() read('100%s.h5', '/x'), '100%s.h5');
    fails(@() read('layouts/stack.h5', '/typo'), 'typo');
    fails(@() read({}, '/x'), 'data_path');
    fails(@() read('layouts/stack.h5', {'/x', 3}), 'data_location');
    fails(@() read({'layouts/first.h5', 'layouts/second.h5'}, {'/x', '/deep/y'}), 'leading axes');
    fails(@() read({'layouts/first.h5', 'layouts/second.h5'}, {'/x', '/y', '/z'}), 'paired');
    fails(@() read('missing/lost_middle_master.h5', '/entry/data'), 'lost_middle_data_000002.h5');
    fails(@() io.read_measurement(), 'struct');
    fails(@() io.read_measurement(struct('extension', 'h5')), 'precision');
end

function remedies()
    fails(@() read('facilities/ambiguous.nxs', '/'), 'data_location chooses one');
    % No field skips or fills a missing frame, so neither is suggested.
    failure = fails(@() read('missing/lost_middle_master.h5', '/entry/data'), 'lost_middle_data_000002.h5');
    assert(isempty(strfind(failure.message, 'skip')));
end

% PtychoShelves' reader is a MEX file beside its help text, and others may be plain functions.
function other_extensions(frames)
    for kind = {'m', 'mex'}
        folder = tempname();
        mkdir(fullfile(folder, '+io'));
        name = fullfile(folder, '+io', 'read_measurement');
        body = 'function A = %s(arg)\n assert(isfile(arg.data_path), "not there"); A = {arg, "%s"};\nend\n';
        write([name '.m'], sprintf(body, 'read_measurement', 'm'));
        if strcmp(kind{1}, 'mex')
            write(fullfile(folder, 'stand_in.m'), sprintf(body, 'stand_in', 'mex'));
            write([name '.c'], sprintf(['#include "mex.h"\n' ...
                'void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {' ...
                ' mexCallMATLAB(1, plhs, nrhs, (mxArray **)prhs, "stand_in"); }\n']));
            mkoctfile('--mex', '-o', [name '.mex'], [name '.c']);
        end
        % A relative folder must stay on the path too.
        addpath(folder, 'layouts', '-end');
        before = {pwd(), path()};
        for extension = {'cbf', 'tiff'}
            arg = struct('extension', extension, 'data_path', 'cases.json', 'its_own_field', 7);
            assert(io.read_measurement(arg), {arg, kind{1}});
            assert(read('layouts/stack.h5', '/entry/data/data'), frames);
        end
        arg.data_path = 'absent.cbf';
        fail('io.read_measurement(arg)', 'not there');
        assert({pwd(), path()}, before);
        rmpath(folder, 'layouts');
        confirm_recursive_rmdir(false, 'local');
        rmdir(folder, 's');
    end
end

function write(name, text)
    file = fopen(name, 'w');
    fputs(file, text);
    fclose(file);
end

% The code must stay mapped for threads that are still exiting, and a result must outlive the function.
function clearing(frames)
    first = read('layouts/stack.h5', '/entry/data/data');
    for run = 1:20
        read('eiger/scan_master.h5', '/entry/data', 'asize', [256, 256], 'nthreads', 8);
        clear -f io.read_measurement
        clear mex
    end
    assert(first, frames);
    if exist('/proc/self/maps', 'file')
        assert(~isempty(strfind(fileread('/proc/self/maps'), 'read_measurement.mex')));
    end
end

function no_second_copy()
    if exist('/proc/self/status', 'file')
        bytes = @(key) 1024 * str2double(regexp(fileread('/proc/self/status'), ...
                                                [key ':\s*(\d+)'], 'tokens', 'once'));
        before = bytes('VmRSS');
        whole = read('eiger/scan_master.h5', '/entry/data', 'precision', 'double');
        assert(size(whole), [1028, 1062, 16]);
        assert(bytes('VmHWM') - before < 1.5 * 8 * numel(whole));
        clear whole
        assert(bytes('VmRSS') - before < 0.5 * 8 * 1028 * 1062 * 16);
    end
end

function A = read(data_path, data_location, varargin)
    arg = struct('extension', 'h5', 'precision', 'single', 'nthreads', 2);
    [arg.data_path, arg.data_location] = deal(data_path, data_location);
    for i = 1:2:numel(varargin)
        arg.(varargin{i}) = varargin{i + 1};
    end
    A = io.read_measurement(arg);
end

function failure = fails(call, words)
    try
        call();
    catch failure
        assert(failure.identifier, 'ptycho:read:failed');
        assert(~isempty(strfind(failure.message, words)), '"%s" lacks "%s"', failure.message, words);
        return
    end
    error('%s did not fail', func2str(call));
end

% Checks that A is, with its dimensions reversed, the array that a command is known to give.
function expect(A, command)
    answer = sprintf('"shape":[%d,%d,%d],"crc32":%d}', fliplr(size(A)), crc32(typecast(A(:), 'uint8')));
    line = regexp(fileread('cases.json'), ['"run":"' command '","dtype"[^\n]*'], 'match', 'once');
    assert(~isempty(strfind(line, answer)), 'expected %s, but read %s', line, answer);
end

% A gzip file ends with the CRC-32 and the length of its contents.
function crc = crc32(bytes)
    name = tempname();
    file = fopen(name, 'w');
    fwrite(file, bytes);
    fclose(file);
    packed = gzip(name){1};
    file = fopen(packed);
    fseek(file, -8, 'eof');
    crc = fread(file, 1, 'uint32');
    fclose(file);
    delete(name, packed);
end
