function time_read(scan, side, threads)
% Times what `read` in rust.rs does, through io.read_measurement.
    arg = struct('extension', 'h5', 'precision', 'single', 'nthreads', threads, ...
                 'data_path', scan, 'data_location', '/');
    if side > 0
        arg.asize = [side, side];
    end
    for run = 1:2
        clear frames
        start = tic;
        frames = io.read_measurement(arg);
        seconds = toc(start);
    end
    fprintf('%.6f %.0f\n', seconds, sum(double(frames(end:-1009:max(1, end - 1008999)))));
end
