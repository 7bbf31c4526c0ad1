// Reads 128 x 128 pixels about the beam from each frame of a scan, and prints the counts in them.
//
//     window fixtures/eiger/scan_master.h5

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "h5frames.h"

static void check(h5frames_status status) {
    if (status != H5FRAMES_OK) {
        fprintf(stderr, "%s\n", h5frames_last_error());
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE[::/path]\n", argv[0]);
        return 2;
    }

    h5frames_scan *scan;
    uint64_t shape[3];
    h5frames_geometry geometry;
    check(h5frames_open(argv[1], &scan));
    check(h5frames_get_shape(scan, shape));
    check(h5frames_get_geometry(scan, &geometry));
    printf("%" PRIu64 " frames of %" PRIu64 " x %" PRIu64 ", beam at row %g, column %g\n", shape[0], shape[1],
           shape[2], geometry.beam_center[0], geometry.beam_center[1]);

    h5frames_selection selection = {
        .size = {128, 128},
        .placement = H5FRAMES_AROUND_BEAM,
        .dtype = H5FRAMES_FLOAT32,
        .invalid = H5FRAMES_INVALID_ZERO,
    };
    h5frames_output output;
    check(h5frames_get_output(scan, &selection, &output));
    float *pixels = malloc(output.bytes);
    check(h5frames_read(scan, &selection, pixels, output.bytes, NULL));
    h5frames_close(scan);

    double total = 0;
    for (size_t i = 0; i < output.bytes / sizeof *pixels; i++) {
        total += pixels[i];
    }
    printf("%.0f counts in the windows\n", total);
    free(pixels);
    return 0;
}
