// Tests the C interface. It runs in fixtures/, and takes NumPy's answers from cases.json by command line.

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "check.h"
#include "h5frames.h"

#define OK(call) CHECK(succeeds(call))
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(h5frames_last_error(), words))
#define REFUSED(call, words) FAILS(call, H5FRAMES_ERROR_REQUEST, words)
#define SELECT(...) (&(h5frames_selection){__VA_ARGS__})

#define EIGER "eiger/scan_master.h5"
#define STACK "layouts/stack.h5"
#define LOST "missing/lost_middle_master.h5"

static int succeeds(h5frames_status status) {
    if (status != H5FRAMES_OK) {
        fprintf(stderr, "%s\n", h5frames_last_error());
    }
    return status == H5FRAMES_OK;
}

static h5frames_scan *open_scan(const char *source) {
    h5frames_scan *scan;
    OK(h5frames_open(source, &scan));
    return scan;
}

// Checks that a selection gives the shape and the bytes that a command is known to give.
static void expect(const h5frames_scan *scan, const h5frames_selection *selection, const char *command) {
    char start[256], line[4096], answer[256];
    snprintf(start, sizeof start, "{\"run\":\"%s\",\"dtype\"", command);
    FILE *cases = fopen("cases.json", "r");
    CHECK(cases);
    do {
        CHECK(fgets(line, sizeof line, cases));
    } while (!strstr(line, start));
    fclose(cases);

    h5frames_output output;
    OK(h5frames_get_output(scan, selection, &output));
    void *pixels = malloc(output.bytes);
    memset(pixels, 0xa5, output.bytes);
    OK(h5frames_read(scan, selection, pixels, output.bytes, NULL));
    snprintf(answer, sizeof answer, "\"shape\":[%d,%d,%d],\"crc32\":%u}", (int)output.shape[0],
             (int)output.shape[1], (int)output.shape[2], crc32(pixels, output.bytes));
    if (!strstr(line, answer)) {
        fprintf(stderr, "expected %sbut read %s\n", line, answer);
        exit(1);
    }
    free(pixels);
}

static void description(void) {
    h5frames_scan *scan = open_scan(EIGER);
    uint64_t shape[3];
    h5frames_dtype dtype;
    h5frames_geometry geometry;
    OK(h5frames_get_shape(scan, shape));
    OK(h5frames_get_dtype(scan, &dtype));
    OK(h5frames_get_geometry(scan, &geometry));
    CHECK(shape[0] == 16 && shape[1] == 1062 && shape[2] == 1028);
    CHECK(dtype == H5FRAMES_UINT32 && h5frames_dtype_size(dtype) == 4);
    CHECK(geometry.beam_center[0] == 431.4 && geometry.beam_center[1] == 566.7 && geometry.distance_m == 2);
    CHECK(geometry.pixel_size_m[0] == 75e-6 && geometry.pixel_size_m[1] == 75e-6);
    CHECK(fabs(geometry.wavelength_m - 1.4e-10) < 1e-20);

    static uint32_t mask[1062][1028];
    OK(h5frames_get_pixel_mask(scan, *mask, 1062 * 1028));
    CHECK(mask[0][0] == 0 && mask[512][7] == 1 && mask[402][611] == 2 && mask[380][519] == 8);

    // The gap starts at row 512.
    uint32_t pixels[4];
    uint8_t valid[4];
    h5frames_selection edge = {.frame_count = 1, .size = {4, 1}, .pixel = {510, 0}};
    edge.placement = H5FRAMES_FROM_PIXEL;
    OK(h5frames_read(scan, &edge, pixels, sizeof pixels, valid));
    CHECK(!memcmp(valid, "\1\1\0\0", 4) && pixels[1] < 1000 && pixels[2] == UINT32_MAX);
    h5frames_close(scan);

    scan = open_scan("layouts/grid.h5");
    const uint64_t *axes;
    size_t count, rank;
    OK(h5frames_get_geometry(scan, &geometry));
    CHECK(isnan(geometry.beam_center[0]) && isnan(geometry.distance_m) && isnan(geometry.pixel_size_m[1]));
    memset(mask, 1, sizeof mask);
    OK(h5frames_get_pixel_mask(scan, *mask, 18 * 24));
    CHECK(mask[0][18 * 24 - 1] == 0 && mask[0][18 * 24] != 0);
    OK(h5frames_get_source_count(scan, &count));
    OK(h5frames_get_source_axes(scan, 0, &axes, &rank));
    CHECK(count == 1 && rank == 2 && axes[0] == 2 && axes[1] == 3);
    FAILS(h5frames_get_source_axes(scan, 1, &axes, &rank), H5FRAMES_ERROR_OUT_OF_RANGE, "source 1");
    h5frames_close(scan);
}

static void selections(void) {
    h5frames_scan *scan = open_scan(STACK);
    const uint64_t frames[] = {0, 3, 6, 10, 10, 8, 9, 10};
    expect(scan, NULL, "read " STACK);
    expect(scan, SELECT(0), "read " STACK);
    expect(scan, SELECT(.frames = frames, .frame_count = 8), "read " STACK " --frames 0:7:3,10,10,8:");
    expect(scan, SELECT(.first_frame = 7, .frame_count = 3), "read " STACK " --frames 1:10 --shard 2/3");
    expect(scan, SELECT(.size = {7, 7}), "read " STACK " --size 7");
    expect(scan, SELECT(.size = {6, 9}, .pixel = {2, 20}, .placement = H5FRAMES_AROUND_PIXEL),
           "read " STACK " --center 2,20 --size 6x9");
    expect(scan, SELECT(.size = {13, 4}, .pixel = {5, 20}, .placement = H5FRAMES_FROM_PIXEL),
           "read " STACK " --roi 5:18,20:24");
    expect(scan, SELECT(.size = {4, 4}, .placement = H5FRAMES_AROUND_MASS),
           "read " STACK " --size 4 --center auto");
    expect(scan, SELECT(.dtype = H5FRAMES_FLOAT64), "read " STACK " --dtype float64");
    expect(scan, SELECT(.bin = 3), "read " STACK " --bin 3");
    expect(scan, SELECT(.frame_count = 10, .sum_frames = 5), "read " STACK " --frames 0:10 --sum-frames 5");
    expect(scan, SELECT(.flags = H5FRAMES_FLIP_LR | H5FRAMES_TRANSPOSE),
           "read " STACK " --flip-lr --transpose");
    h5frames_close(scan);

    scan = open_scan(EIGER);
    h5frames_selection beam = {.size = {128, 128}, .placement = H5FRAMES_AROUND_BEAM, .threads = 3};
    beam.flags = H5FRAMES_TRANSPOSE | H5FRAMES_FLIP_UD | H5FRAMES_SQRT | H5FRAMES_FFTSHIFT;
    expect(scan, &beam, "read " EIGER " --size 128 --center beam --transpose --flip-ud --sqrt --fftshift");
    beam.flags = 0, beam.dtype = H5FRAMES_FLOAT32, beam.invalid = H5FRAMES_INVALID_NAN;
    expect(scan, &beam, "read " EIGER " --size 128 --center beam --dtype float32 --invalid nan");
    expect(scan, SELECT(.frames = (uint64_t[]){15, 5, 6}, .frame_count = 3),
           "read " EIGER " --frames 15,5:7");

    // Only the mask gives a hot pixel away.
    uint32_t count;
    h5frames_selection hot = {.frame_count = 1, .size = {1, 1}, .pixel = {380, 519}};
    hot.placement = H5FRAMES_FROM_PIXEL, hot.invalid = H5FRAMES_INVALID_ZERO;
    OK(h5frames_read(scan, &hot, &count, 4, NULL));
    CHECK(count == 0);
    hot.flags = H5FRAMES_NO_FILE_MASK;
    OK(h5frames_read(scan, &hot, &count, 4, NULL));
    CHECK(count > 8000 && count < 10000);
    h5frames_close(scan);

    scan = open_scan(LOST);
    uint32_t pixels[8 * 10 * 12];
    FAILS(h5frames_read(scan, NULL, pixels, sizeof pixels, NULL), H5FRAMES_ERROR_MISSING, "data_000002.h5");
    expect(scan, SELECT(.missing = H5FRAMES_MISSING_SKIP), "read " LOST " --missing skip");
    expect(scan, SELECT(.missing = H5FRAMES_MISSING_FILL), "read " LOST " --missing fill");
    h5frames_close(scan);
}

static void options(void) {
    h5frames_scan *scan;
    const char *files[] = {"layouts/first.h5", "layouts/second.h5"}, *datasets[] = {"/x", "/deep/y"};
    h5frames_options pairs = {.datasets = datasets, .dataset_count = 2, .threads = 2, .io = H5FRAMES_IO_READ};
    OK(h5frames_open_sources(files, 2, &pairs, &scan));
    expect(scan, NULL, "read " STACK);
    h5frames_close(scan);

    const char *channels = "facilities/dectris/nxmx_no_default_master.h5";
    OK(h5frames_open_sources(&channels, 1, &(h5frames_options){.channel = "threshold_2"}, &scan));
    expect(scan, NULL, "read facilities/dectris/nxmx_no_default_master.h5 --channel 1");
    h5frames_close(scan);

    const char *link = "hostile/upload/escape_new.h5::/link", *folder = "hostile/private";
    FAILS(h5frames_open(link, &scan), H5FRAMES_ERROR_FORBIDDEN, "private");
    OK(h5frames_open_sources(&link, 1, &(h5frames_options){.allow = &folder, .allow_count = 1}, &scan));
    h5frames_close(scan);
}

static void refusals(void) {
    h5frames_scan *scan = open_scan(STACK), *other = scan;
    FAILS(h5frames_open("absent.h5", &other), H5FRAMES_ERROR_FILE_NOT_FOUND, "absent.h5");
    CHECK(other == NULL);
    FAILS(h5frames_open(STACK "::/typo", &other), H5FRAMES_ERROR_OBJECT_NOT_FOUND, "typo");
    FAILS(h5frames_open("hostile/text.h5", &other), H5FRAMES_ERROR_DAMAGED, "text.h5");
    REFUSED(h5frames_open(NULL, &other), "`source` is null");
    REFUSED(h5frames_open(STACK, NULL), "`scan` is null");
    REFUSED(h5frames_open_sources(NULL, 1, NULL, &other), "`sources` is null");
    REFUSED(h5frames_open_sources(NULL, 0, NULL, &other), "no file");
    const char *source = STACK;
    REFUSED(h5frames_open_sources(&source, 1, &(h5frames_options){.dataset_count = 1}, &other), "datasets");
    REFUSED(h5frames_open_sources(&source, 1, &(h5frames_options){.channel = "\xff"}, &other), "UTF-8");
    REFUSED(h5frames_open_sources(&source, 1, &(h5frames_options){.io = 3}, &other), "`io`");

    uint64_t shape[3];
    uint32_t flags;
    REFUSED(h5frames_get_shape(NULL, shape), "`scan` is null");
    REFUSED(h5frames_get_shape(scan, NULL), "`shape` is null");
    REFUSED(h5frames_get_dtype(scan, NULL), "`dtype` is null");
    REFUSED(h5frames_get_geometry(scan, NULL), "`geometry` is null");
    REFUSED(h5frames_get_source_count(scan, NULL), "`count` is null");
    REFUSED(h5frames_get_source_axes(scan, 0, NULL, NULL), "`axes` is null");
    REFUSED(h5frames_get_pixel_mask(scan, &flags, 1), "18x24");
    REFUSED(h5frames_get_output(scan, NULL, NULL), "`output` is null");
    CHECK(h5frames_dtype_size(0) == 0 && h5frames_dtype_size(99) == 0);

    h5frames_output output;
    REFUSED(h5frames_get_output(scan, SELECT(.dtype = 99), &output), "`dtype`");
    REFUSED(h5frames_get_output(scan, SELECT(.placement = 5), &output), "`placement`");
    REFUSED(h5frames_get_output(scan, SELECT(.flags = 64), &output), "`flags`");
    REFUSED(h5frames_get_output(scan, SELECT(.invalid = 3), &output), "`invalid`");
    REFUSED(h5frames_get_output(scan, SELECT(.missing = 3), &output), "`missing`");
    REFUSED(h5frames_get_output(scan, SELECT(.frames = shape, .frame_count = UINT64_MAX), &output),
            "too long");
    const h5frames_selection *outside[] = {
        SELECT(.first_frame = 11, .frame_count = 1),
        SELECT(.first_frame = 12),
        SELECT(.first_frame = UINT64_MAX, .frame_count = 2),
        SELECT(.pixel = {UINT64_MAX, 0}, .placement = H5FRAMES_FROM_PIXEL),
    };
    for (size_t i = 0; i < COUNT(outside); i++) {
        FAILS(h5frames_get_output(scan, outside[i], &output), H5FRAMES_ERROR_OUT_OF_RANGE, STACK);
    }
    CHECK(h5frames_get_output(scan, SELECT(.size = {UINT64_MAX, UINT64_MAX}), &output) != H5FRAMES_OK);
    h5frames_selection below = {.pixel = {18, 0}, .placement = H5FRAMES_AROUND_PIXEL};
    REFUSED(h5frames_get_output(scan, &below, &output), "outside the frame");

    static uint16_t pixels[11 * 18 * 24 + 1];
    REFUSED(h5frames_read(NULL, NULL, pixels, 9504, NULL), "`scan` is null");
    REFUSED(h5frames_read(scan, NULL, NULL, 9504, NULL), "`out` is null");
    REFUSED(h5frames_read(scan, NULL, pixels, 9502, NULL), "9504");
    REFUSED(h5frames_read(scan, NULL, (char *)pixels + 1, 9504, NULL), "aligned");
    OK(h5frames_read(scan, SELECT(.frames = shape, .frame_count = 0), NULL, 0, NULL));
    h5frames_close(scan);
    h5frames_close(NULL);
}

// Each thread shares the scan, but has its own error.
static void *work(void *scan) {
    char name[64];
    h5frames_scan *none;
    CHECK(!*h5frames_last_error());
    snprintf(name, sizeof name, "absent_%p.h5", (void *)name);
    CHECK(h5frames_open(name, &none) == H5FRAMES_ERROR_FILE_NOT_FOUND);
    for (int i = 0; i < 5; i++) {
        expect(scan, SELECT(.size = {64, 33}), "read " EIGER " --size 64x33");
    }
    CHECK(strstr(h5frames_last_error(), name));
    return NULL;
}

static void threads(void) {
    h5frames_scan *scan = open_scan(EIGER);
    pthread_t ids[8];
    for (size_t i = 0; i < COUNT(ids); i++) {
        CHECK(!pthread_create(&ids[i], NULL, work, scan));
    }
    for (size_t i = 0; i < COUNT(ids); i++) {
        CHECK(!pthread_join(ids[i], NULL));
    }
    h5frames_close(scan);
}

static void requests(void) {
    h5frames_request *request;
    h5frames_scan *scan;
    const char *source = EIGER;
    OK(h5frames_request_new(NULL, &request));
    REFUSED(h5frames_request_set(request, "colour", "red"), "no option");
    REFUSED(h5frames_request_set(request, "size", "big"), "256x128");
    REFUSED(h5frames_request_set(NULL, "size", "4"), "`request` is null");
    OK(h5frames_request_set(request, "limit", "frames=15"));
    FAILS(h5frames_open_request(&source, 1, request, &scan), H5FRAMES_ERROR_LIMIT, "frames=15");
    OK(h5frames_request_set(request, "limit", "frames=16"));
    OK(h5frames_request_set(request, "roi", "510:514,0:1"));
    OK(h5frames_open_request(&source, 1, request, &scan));
    h5frames_request_free(request);

    // The gap starts at row 512, where both the file's mask and a marker flag it.
    uint64_t frame = 3, shape[2] = {1062, 1028};
    static uint8_t mask[1062][1028];
    uint32_t pixels[4];
    uint8_t valid[4];
    h5frames_output output;
    mask[511][0] = 1;
    OK(h5frames_request_new(scan, &request));
    OK(h5frames_request_set_frames(request, &frame, 1));
    OK(h5frames_request_set_array(request, "mask", H5FRAMES_UINT8, shape, 2, mask));
    OK(h5frames_get_request_output(scan, request, &output));
    CHECK(output.shape[0] == 1 && output.shape[1] == 4 && output.bytes == sizeof pixels);
    OK(h5frames_read_request(scan, request, pixels, sizeof pixels, valid));
    CHECK(!memcmp(valid, "\1\0\0\0", 4));
    OK(h5frames_request_set(request, "no_file_mask", "on"));
    OK(h5frames_request_set(request, "markers", "off"));
    OK(h5frames_read_request(scan, request, pixels, sizeof pixels, valid));
    CHECK(!memcmp(valid, "\1\0\1\1", 4) && pixels[2] == UINT32_MAX);
    h5frames_request_free(request);
    h5frames_close(scan);
}

// Applies weights to one frame, and checks the type and the number of the results.
static void project(h5frames_scan *scan, h5frames_weights weights, h5frames_dtype dtype, size_t count, void *out) {
    h5frames_request *request;
    h5frames_projection *projection;
    h5frames_output output;
    OK(h5frames_request_new(scan, &request));
    OK(h5frames_request_set(request, "frames", "3"));
    OK(h5frames_projection_new(scan, NULL, &weights, &projection));
    OK(h5frames_get_projection_output(scan, request, projection, &output));
    CHECK(output.shape[0] == 1 && output.shape[2] == count && output.dtype == dtype && output.bytes == 8 * count);
    REFUSED(h5frames_project(scan, NULL, projection, out, output.bytes), "`bytes`");
    OK(h5frames_project(scan, request, projection, out, output.bytes));
    h5frames_projection_free(projection);
    h5frames_request_free(request);
}

static void weighted_sums(void) {
    h5frames_scan *scan;
    h5frames_request *request;
    uint32_t pixels[3][3];
    const char *source = EIGER;
    OK(h5frames_request_new(NULL, &request));
    OK(h5frames_open_request(&source, 1, request, &scan));
    OK(h5frames_request_set(request, "frames", "3"));
    OK(h5frames_request_set(request, "roi", "430:433,565:568"));
    OK(h5frames_read_request(scan, request, pixels, sizeof pixels, NULL));
    h5frames_request_free(request);
    uint64_t middle = pixels[1][1], neighbours = pixels[0][1] + pixels[1][0] + pixels[1][2] + pixels[2][1];
    CHECK(middle > 0 && neighbours > 0);

    uint64_t counts[2];
    project(scan, (h5frames_weights){.rings = "0,1,1.2", .center = "431,566"}, H5FRAMES_UINT64, 2, counts);
    CHECK(counts[0] == middle && counts[1] == neighbours);

    static uint8_t image[1062][1028];
    image[431][566] = 2;
    h5frames_array labels = {H5FRAMES_UINT8, 2, {1062, 1028}, image};
    project(scan, (h5frames_weights){.array = &labels}, H5FRAMES_UINT64, 2, counts);
    CHECK(counts[0] == 0 && counts[1] == middle);
    h5frames_array flags = {H5FRAMES_BOOL, 2, {1062, 1028}, image};
    project(scan, (h5frames_weights){.array = &flags}, H5FRAMES_UINT64, 1, counts);
    CHECK(counts[0] == middle);

    double mean;
    h5frames_array data = {H5FRAMES_FLOAT32, 1, {2}, (float[]){0.25, 0.75}};
    h5frames_array indices = {H5FRAMES_INT32, 1, {2}, (int32_t[]){431 * 1028 + 566, 431 * 1028 + 567}};
    h5frames_array indptr = {H5FRAMES_INT64, 1, {2}, (int64_t[]){0, 2}};
    h5frames_weights matrix = {.array = &data, .indices = &indices, .indptr = &indptr, .op = "mean", .norm = &labels};
    project(scan, matrix, H5FRAMES_FLOAT64, 1, &mean);
    CHECK(mean == (0.25 * middle + 0.75 * pixels[1][2]) / (0.25 * 2));

    h5frames_projection *projection;
    REFUSED(h5frames_projection_new(scan, NULL, &(h5frames_weights){0}, &projection), "exactly one");
    REFUSED(h5frames_projection_new(scan, NULL, &(h5frames_weights){.array = &data}, &projection), "shape");
    matrix.indptr = NULL;
    REFUSED(h5frames_projection_new(scan, NULL, &matrix, &projection), "`indptr` is null");
    CHECK(!projection);
    h5frames_close(scan);
}

int main(void) {
    description();
    selections();
    options();
    requests();
    weighted_sums();
    refusals();
    threads();
    printf("The C interface of h5frames %s passes\n", h5frames_version());
    return 0;
}
