// The MEX gateway of io.read_measurement; +io/read_measurement.m describes its argument.

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "h5frames.h"
#include "mex.h"

#define FAIL(...) (close_scan(), mexErrMsgIdAndTxt("ptycho:read:failed", __VA_ARGS__))

// HDF5 has at most 32 axes, and several sources add one.
enum { MOST_AXES = 33 };

#ifdef HAVE_OCTAVE
#define mxArrayToUTF8String mxArrayToString
mxArray *create_array(mwSize rank, const mwSize *dims, mxClassID type);
#else
#define create_array(rank, dims, type) mxCreateUninitNumericArray(rank, (size_t *)(dims), type, mxREAL)
#endif

// Running out of memory leaves the gateway without returning. The next call or `clear` then closes this.
static h5frames_scan *scan;

static void close_scan(void) {
    h5frames_close(scan);
    scan = NULL;
}

// Names the field or the variable that sets one of the library's options, if there is one.
static const char *spell(const char *option, const char *value) {
    static char words[4096];
    if (strcmp(option, "allow") == 0 && value) {
        snprintf(words, sizeof words, "setenv('H5FRAMES_ALLOW', '%s')", value);
        return words;
    }
    // The fields take no particular value of the library's, such as the centre "auto".
    if (value) {
        return NULL;
    }
    if (strcmp(option, "dataset") == 0) {
        return "data_location";
    }
    if (strcmp(option, "size") == 0) {
        return "asize";
    }
    if (strcmp(option, "center") == 0) {
        return "ctr";
    }
    if (strcmp(option, "dtype") == 0) {
        return "precision";
    }
    return NULL;
}

static void check(h5frames_status status) {
    if (status != H5FRAMES_OK) {
        FAIL("%s", h5frames_last_error_worded(spell));
    }
}

static mxArray *call(const char *function, const mxArray *argument) {
    mxArray *result;
    mexCallMATLAB(1, &result, 1, (mxArray **)&argument, function);
    return result;
}

static const mxArray *required(const mxArray *arg, const char *name) {
    const mxArray *value = mxGetField(arg, 0, name);
    if (!value) {
        FAIL("the field %s is missing", name);
    }
    return value;
}

// Gives a field's string or strings, which are freed when the gateway ends.
static const char **strings(const mxArray *arg, const char *name, size_t *count) {
    const mxArray *value = required(arg, name);
    if (mxIsClass(value, "string")) {
        value = call("cellstr", value);
    }
    *count = mxIsCell(value) ? mxGetNumberOfElements(value) : 1;
    if (*count == 0) {
        FAIL("%s is empty", name);
    }
    const char **texts = mxCalloc(*count, sizeof *texts);
    for (size_t i = 0; i < *count; i++) {
        const mxArray *item = mxIsCell(value) ? mxGetCell(value, i) : value;
        if (item && mxIsClass(item, "string")) {
            item = call("char", item);
        }
        if (!item || !mxIsChar(item) || mxGetM(item) > 1 || !(texts[i] = mxArrayToUTF8String(item))) {
            FAIL("%s must be a string or a cell array of strings", name);
        }
    }
    return texts;
}

static const char *string(const mxArray *arg, const char *name) {
    size_t count;
    const char **texts = strings(arg, name, &count);
    if (count != 1) {
        FAIL("%s must be one string", name);
    }
    return texts[0];
}

// Gives `count` real numbers of any class as doubles, or null if the field is absent or empty.
static const double *numbers(const mxArray *arg, const char *name, size_t count) {
    const mxArray *value = mxGetField(arg, 0, name);
    if (!value || mxIsEmpty(value)) {
        return NULL;
    }
    if (!mxIsNumeric(value) || mxIsComplex(value) || mxGetNumberOfElements(value) != count) {
        FAIL("%s must be %s", name, count == 1 ? "one number" : "two numbers: [slow, fast]");
    }
    return mxGetData(call("double", call("full", value)));
}

// Reads an optional pair of whole numbers, and says whether it was there.
static int pair(const mxArray *arg, const char *name, int least, uint64_t out[2]) {
    const double *values = numbers(arg, name, 2);
    for (int i = 0; values && i < 2; i++) {
        if (!(values[i] >= least && values[i] < 1e18 && values[i] == floor(values[i]))) {
            FAIL("%s must be whole numbers from %d on, not [%g, %g]", name, least, values[0], values[1]);
        }
        out[i] = (uint64_t)values[i];
    }
    return values != NULL;
}

static void open_scan(const mxArray *arg) {
    const double *threads = numbers(arg, "nthreads", 1);
    h5frames_options options = {0};
    options.threads = threads && *threads >= 1 ? (uint32_t)fmin(*threads, UINT32_MAX) : 1;
    options.datasets = strings(arg, "data_location", &options.dataset_count);
    size_t count;
    const char **files = strings(arg, "data_path", &count);
    check(h5frames_open_sources(files, count, &options, &scan));
}

// Fills in the row-major shape reversed, with the sources last, and gives the number of axes.
static mwSize reversed_shape(const h5frames_output *output, mwSize dims[MOST_AXES]) {
    size_t sources, rank, own_rank;
    const uint64_t *axes, *own_axes;
    check(h5frames_get_source_count(scan, &sources));
    check(h5frames_get_source_axes(scan, 0, &axes, &rank));
    for (size_t source = 1; source < sources; source++) {
        check(h5frames_get_source_axes(scan, source, &own_axes, &own_rank));
        if (own_rank != rank || memcmp(own_axes, axes, rank * sizeof *axes) != 0) {
            FAIL("the leading axes of dataset %lu differ from those of the first", (unsigned long)source + 1);
        }
    }
    if (rank + 3 > MOST_AXES) {
        FAIL("the dataset has too many axes");
    }
    mwSize count = 0;
    dims[count++] = output->shape[2];
    dims[count++] = output->shape[1];
    while (rank > 0) {
        dims[count++] = axes[--rank];
    }
    if (sources > 1) {
        dims[count++] = sources;
    }
    return count;
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
    close_scan();
    mexAtExit(close_scan);
#ifndef __ELF__
    // A read's threads may still be exiting when it returns. Elsewhere the linker keeps their code mapped.
    if (!mexIsLocked()) {
        mexLock();
    }
#endif
    if (nlhs > 1 || nrhs != 1 || !mxIsStruct(prhs[0]) || mxGetNumberOfElements(prhs[0]) != 1) {
        FAIL("the call is A = io.read_measurement(arg), where arg is one struct");
    }
    const mxArray *arg = prhs[0];
    if (strcmp(string(arg, "extension"), "h5") != 0) {
        plhs[0] = call("h5frames.shadowed_read_measurement", arg);
        return;
    }
    const char *precision = string(arg, "precision");
    int is_single = strcmp(precision, "single") == 0;
    if (!is_single && strcmp(precision, "double") != 0) {
        FAIL("precision must be 'single' or 'double', not '%s'", precision);
    }

    h5frames_selection selection = {0};
    selection.dtype = is_single ? H5FRAMES_FLOAT32 : H5FRAMES_FLOAT64;
    pair(arg, "asize", 1, selection.size);
    selection.placement =
        pair(arg, "ctr", 0, selection.pixel) ? H5FRAMES_AROUND_PIXEL : H5FRAMES_AROUND_MIDDLE;

    open_scan(arg);
    h5frames_output output;
    check(h5frames_get_output(scan, &selection, &output));
    mwSize dims[MOST_AXES], rank = reversed_shape(&output, dims);
    mxArray *frames = create_array(rank, dims, is_single ? mxSINGLE_CLASS : mxDOUBLE_CLASS);
    check(h5frames_read(scan, &selection, mxGetData(frames), output.bytes, NULL));
    close_scan();
    plhs[0] = frames;
}
