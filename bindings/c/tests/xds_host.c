// Stands in for XDS, and checks the plugin's answers. It runs in fixtures/, with the library's path.

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "xds.h"

enum { THREADS = 4, UNSET = 12345 };

typedef struct {
    const char *source, *channel;
    int nx, ny, nbytes, frames;
    float pixel_size;
    uint32_t crc;
} Answer;

static const Answer ANSWERS[] = {
#include "xds_answers.h"
};

typedef struct {
    const Answer *answer;
    int first, *pixels;
} Share;

static void check_info(const int *info) {
    CHECK(info[0] == 1 && info[1] == 0 && info[4] == -1 && info[5] == UNSET);
}

static int open_master(const char *master) {
    int info[1024] = {[5] = UNSET}, error = UNSET;
    plugin_open(master, info, &error);
    check_info(info);
    return error;
}

static int get_data(int frame, int nx, int ny, int *data) {
    // The threads share this array, and a write to it would crash: it is in read-only memory.
    static const int info[1024] = {UNSET};
    int error = UNSET;
    plugin_get_data(&frame, &nx, &ny, data, (int *)info, &error);
    return error;
}

static int get_header(Answer *header, float *qy) {
    int info[1024] = {[5] = UNSET}, error = UNSET;
    plugin_get_header(&header->nx, &header->ny, &header->nbytes, &header->pixel_size, qy, &header->frames,
                      info, &error);
    check_info(info);
    return error;
}

static void close_master(void) {
    int error = UNSET;
    plugin_close(&error);
    CHECK(error == 0);
}

static void *read_share(void *argument) {
    const Share *share = argument;
    int nx = share->answer->nx, ny = share->answer->ny;
    for (int index = share->first; index < share->answer->frames; index += THREADS) {
        CHECK(get_data(index + 1, nx, ny, share->pixels + (size_t)index * nx * ny) == 0);
    }
    return NULL;
}

static void check_scan(const Answer *answer) {
    printf("%s %s\n", answer->source, answer->channel);
    CHECK(!setenv("H5FRAMES_CHANNEL", answer->channel, 1));
    Answer header;
    float qy;
    CHECK(open_master(answer->source) == 0 && get_header(&header, &qy) == 0);
    CHECK(header.nx == answer->nx && header.ny == answer->ny);
    CHECK(header.nbytes == answer->nbytes && header.frames == answer->frames);
    CHECK(header.pixel_size == answer->pixel_size && qy == answer->pixel_size);

    size_t bytes = sizeof(int) * header.nx * header.ny * header.frames;
    int *pixels = memset(malloc(bytes), 0xa5, bytes);
    pthread_t threads[THREADS];
    Share shares[THREADS];
    for (int i = 0; i < THREADS; i++) {
        shares[i] = (Share){answer, i, pixels};
        CHECK(!pthread_create(&threads[i], NULL, read_share, &shares[i]));
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_join(threads[i], NULL));
    }
    CHECK(crc32(pixels, bytes) == answer->crc);
    free(pixels);
    close_master();
}

// Counts that do not fit make the plugin change from decoding whole frames to converting bands of them.
static void check_change_of_method(void) {
    int data[6];
    CHECK(open_master("types/numbers_new.h5::uint32_le") == 0);
    for (int pass = 0; pass < 2; pass++) {
        CHECK(get_data(2, 3, 2, data) == 0 && !memcmp(data, (int[]){1431655765, 0, 0, 7, 8, 9}, sizeof data));
        CHECK(get_data(1, 3, 2, data) == 0 && !memcmp(data, (int[]){0, 1, 2, 100, -1, -1}, sizeof data));
    }
    close_master();
}

// Gives what the plugin prints when it refuses a master file, or else that file's image.
static const char *refusal(const char *master, int image, int nx, int ny) {
    static char message[4096];
    int data[12 * 10], saved = dup(STDERR_FILENO);
    FILE *log = tmpfile();
    CHECK(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    int has_failed = open_master(master) != 0 || get_data(image, nx, ny, data) != 0;
    CHECK(dup2(saved, STDERR_FILENO) >= 0 && !close(saved) && has_failed);
    rewind(log);
    CHECK(fgets(message, sizeof message, log) && !fclose(log));
    return message;
}

#define WITH_MASK(entry) "../bindings/c/tests/masks.h5::/" entry "/instrument/detector/data"

static void check_masks(void) {
    const char *unusable[] = {WITH_MASK("absent"), WITH_MASK("transposed")};
    int data[6];
    for (size_t i = 0; i < COUNT(unusable); i++) {
        CHECK(!setenv("H5FRAMES_NO_FILE_MASK", "0", 1));
        CHECK(strstr(refusal(unusable[i], 1, 3, 2), "H5FRAMES_NO_FILE_MASK=1 does without it"));
        CHECK(!setenv("H5FRAMES_NO_FILE_MASK", "1", 1));
        CHECK(open_master(unusable[i]) == 0 && get_data(2, 3, 2, data) == 0);
        CHECK(!memcmp(data, (int[]){6, 7, 8, 9, 10, 11}, sizeof data));
    }
    CHECK(!unsetenv("H5FRAMES_NO_FILE_MASK"));
    CHECK(open_master(WITH_MASK("high_bits")) == 0 && get_data(2, 3, 2, data) == 0);
    CHECK(!memcmp(data, (int[]){6, -2, -2, 9, 10, -1}, sizeof data));
    CHECK(open_master(WITH_MASK("per_frame")) == 0 && get_data(1, 3, 2, data) == 0);
    CHECK(!memcmp(data, (int[]){-1, 1, 2, 3, 4, 5}, sizeof data));
    CHECK(get_data(2, 3, 2, data) == 0 && !memcmp(data, (int[]){6, -2, 8, 9, 10, -1}, sizeof data));

    // Counts above the saturation of 9 pass, and the one below the underload of 7 does not.
    CHECK(open_master(WITH_MASK("limits")) == 0 && get_data(2, 3, 2, data) == 0);
    CHECK(!memcmp(data, (int[]){-1, 7, 8, 9, 10, 11}, sizeof data));
    CHECK(open_master(WITH_MASK("wide_limits")) == 0 && get_data(2, 3, 2, data) == 0);
    CHECK(!memcmp(data, (int[]){-1, 7, 8, 9, 10, 11}, sizeof data));

    CHECK(strstr(refusal(WITH_MASK("lone"), 2, 3, 2), "H5FRAMES_MARKERS=on"));
    CHECK(!setenv("H5FRAMES_MARKERS", "on", 1));
    CHECK(open_master(WITH_MASK("lone")) == 0 && get_data(2, 3, 2, data) == 0 && data[1] == -1);
    CHECK(!unsetenv("H5FRAMES_MARKERS"));

    // XDS has no way to skip or fill a frame, so neither is suggested.
    const char *message = refusal("missing/lost_middle_master.h5", 4, 12, 10);
    CHECK(strstr(message, "lost_middle_data_000002.h5") && !strstr(message, "skip"));
    close_master();
}

static void check_errors(void) {
    int data[17 * 21], info[1024], error;
    Answer header;
    float qy;
    puts("Each of these errors is expected:");
    CHECK(get_header(&header, &qy) == -2 && get_data(1, 12, 10, data) == -2);
    close_master();

    // Frames 4 to 6 are lost, and the others keep their numbers.
    CHECK(open_master("missing/lost_middle_master.h5") == 0);
    CHECK(get_header(&header, &qy) == 0 && header.frames == 8);
    CHECK(get_data(3, 12, 10, data) == 0 && get_data(4, 12, 10, data) == -2 &&
          get_data(8, 12, 10, data) == 0);
    CHECK(get_data(0, 12, 10, data) == -2 && get_data(9, 12, 10, data) == -2);
    CHECK(get_data(-1, 12, 10, data) == -2 && get_data(1, 10, 12, data) == -2);
    CHECK(get_data(1, 12, 10, NULL) == -2 && get_header(&header, NULL) == -2);
    plugin_get_data(NULL, NULL, NULL, data, info, &error);
    CHECK(error == -2);

    // A failed open leaves no earlier scan to be read by mistake.
    CHECK(open_master("absent_master.h5") == -4 && get_data(1, 12, 10, data) == -2);
    CHECK(open_master("hostile/text.h5") == -4 && open_master(NULL) == -4);
    plugin_open("layouts/stack.h5", NULL, &error);
    CHECK(error == -4);

    CHECK(open_master("facilities/psi_swissfel.h5") == 0 && get_data(1, 21, 17, data) == -3);
    plugin_close(NULL);
    CHECK(get_header(&header, &qy) == -2);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    setvbuf(stdout, NULL, _IOLBF, 0);

    // Unloading would pull the code from under threads that are still exiting.
    CHECK(!dlclose(load_plugin(argv[1])));
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
    CHECK(library);

    for (size_t i = 0; i < COUNT(ANSWERS); i++) {
        check_scan(&ANSWERS[i]);
    }
    check_change_of_method();
    check_masks();
    check_errors();
    CHECK(!dlclose(library));
    puts("The XDS plugin passes");
    return 0;
}
