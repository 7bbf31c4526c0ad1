function A = read_measurement(arg)
%READ_MEASUREMENT Read detector frames from HDF5 files.
%   A = io.read_measurement(arg) takes a struct with these fields:
%
%   extension      'h5'; any other goes to the next io.read_measurement on the path
%   precision      'single' or 'double'
%   nthreads       How many threads decode; 0 or less means 1
%   data_path      A file, or a cell array of files
%   data_location  A dataset or a group to search in, or a cell array of them
%   asize          Optional: the window's size as [slow, fast]; the whole frame by default
%   ctr            Optional: its centre as [slow, fast], from 0; floor(shape / 2) by default
%
%   A is [columns, rows, the dataset's leading axes reversed, N], where N counts the files or locations.
%   The window starts at ctr - floor(asize / 2), and is zero where it leaves the frame.
%   A failure has the identifier ptycho:read:failed.

    % Once it is built, the MEX file beside this one takes precedence.
    if ~strcmp(arg.extension, 'h5')
        A = h5frames.shadowed_read_measurement(arg);
        return
    end
    error('ptycho:read:failed', 'io.read_measurement is not built yet: run build in %s', ...
          fileparts(fileparts(mfilename('fullpath'))));
end
