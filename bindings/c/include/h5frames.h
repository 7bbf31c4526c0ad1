// h5frames: reads detector frames from HDF5 files. See docs/c-matlab-xds.md.
//
// Coordinates are 0-based and {row, column}. Every function is thread-safe. A null pointer is an error unless
// its function says otherwise, and no pointer is kept after the call.

#ifndef H5FRAMES_H
#define H5FRAMES_H

// Generated: run `cbindgen -o include/h5frames.h` in bindings/c.

#include <stddef.h>
#include <stdint.h>

// Positional reads, so that nothing that happens to a file can end the process.
#define H5FRAMES_IO_AUTO 0

// Memory maps.
#define H5FRAMES_IO_MMAP 1

// Positional reads.
#define H5FRAMES_IO_READ 2

// The window lies about `frame_shape / 2`.
#define H5FRAMES_AROUND_MIDDLE 0

// The window starts at `pixel - size / 2`. It is zero where it leaves the frame; `pixel` must be inside.
#define H5FRAMES_AROUND_PIXEL 1

// The window lies about the pixel that holds the file's beam centre.
#define H5FRAMES_AROUND_BEAM 2

// The window lies about the centre of mass of the selected frames, which takes a pass over them.
#define H5FRAMES_AROUND_MASS 3

// The window starts at `pixel`, and must lie inside the frame.
#define H5FRAMES_FROM_PIXEL 4

// Swaps rows and columns. The first five flags apply in this order, after cropping and binning.
#define H5FRAMES_TRANSPOSE 1

// Reverses the order of the rows.
#define H5FRAMES_FLIP_UD 2

// Reverses the order of the columns.
#define H5FRAMES_FLIP_LR 4

// Takes the square root.
#define H5FRAMES_SQRT 8

// Rolls both axes by half their length.
#define H5FRAMES_FFTSHIFT 16

// Ignores the file's `pixel_mask`.
#define H5FRAMES_NO_FILE_MASK 32

// A plain read keeps the stored value of an invalid pixel, and a sum leaves it out.
#define H5FRAMES_INVALID_KEEP 0

// Invalid pixels become 0.
#define H5FRAMES_INVALID_ZERO 1

// Invalid pixels become NaN.
#define H5FRAMES_INVALID_NAN 2

// Reading a missing frame is an error.
#define H5FRAMES_MISSING_ERROR 0

// Missing frames are left out.
#define H5FRAMES_MISSING_SKIP 1

// Missing frames get the fill value, and are invalid.
#define H5FRAMES_MISSING_FILL 2

// How a call ended. After anything but `H5FRAMES_OK`, `h5frames_last_error` says why.
typedef enum h5frames_status {
  // Success.
  H5FRAMES_OK = 0,
  // An argument is null or invalid, or the request does not suit the data.
  H5FRAMES_ERROR_REQUEST = 1,
  // A frame or a rectangle lies outside the data.
  H5FRAMES_ERROR_OUT_OF_RANGE = 2,
  // A file does not exist.
  H5FRAMES_ERROR_FILE_NOT_FOUND = 3,
  // A file has no such group, dataset or channel.
  H5FRAMES_ERROR_OBJECT_NOT_FOUND = 4,
  // Frames were never written, or their file is absent.
  H5FRAMES_ERROR_MISSING = 5,
  // A file is not HDF5, is truncated or contradicts itself.
  H5FRAMES_ERROR_DAMAGED = 6,
  // A file changed after it was opened.
  H5FRAMES_ERROR_CHANGED = 7,
  // A file uses a feature that is not read.
  H5FRAMES_ERROR_UNSUPPORTED = 8,
  // A name inside a file leads out of the permitted folders.
  H5FRAMES_ERROR_FORBIDDEN = 9,
  // A limit was reached, or memory ran out.
  H5FRAMES_ERROR_LIMIT = 10,
  // The operating system refused or failed.
  H5FRAMES_ERROR_IO = 11,
  // A bug in h5frames.
  H5FRAMES_ERROR_INTERNAL = 12,
} h5frames_status;

// Weights that are laid out for frames of one shape. Any number of threads, requests and scans may share them.
typedef struct h5frames_projection h5frames_projection;

// The options of the command line. Threads may share one as long as none of them changes it.
typedef struct h5frames_request h5frames_request;

// An open scan. Any number of threads may use it at once.
typedef struct h5frames_scan h5frames_scan;

// A pixel type, named as in NumPy: one of `H5FRAMES_UINT8` to `H5FRAMES_COMPLEX128`.
typedef uint32_t h5frames_dtype;

// A row-major array in the caller's memory.
typedef struct h5frames_array {
  h5frames_dtype dtype;
  // How many of the lengths in `shape` count.
  size_t rank;
  uint64_t shape[3];
  const void *values;
} h5frames_array;

// Weights in the stored frame's coordinates. Give one of `array`, `file` and `rings`, and leave the rest null.
typedef struct h5frames_weights {
  // An image of booleans, floats or integer labels, or {K, rows, columns} weights, or a sparse matrix's values.
  const struct h5frames_array *array;
  // For a sparse matrix in compressed rows: the row-major pixel of each value.
  const struct h5frames_array *indices;
  // For such a matrix: where each of its K rows starts among the values, and then where the last one ends.
  const struct h5frames_array *indptr;
  // A .npy, .tif or .npz file, or "FILE::/path".
  const char *file;
  // The edges of rings, such as "0,40,50,90" or "0:900:20".
  const char *rings;
  // The centre of the rings: "ROW,COLUMN", "beam" or "auto". Null is the middle of the frame.
  const char *center;
  // "sum" or "mean". Null is the sum.
  const char *op;
  // An image that multiplies the weights in a mean's divisor, or null.
  const struct h5frames_array *norm;
} h5frames_weights;

// What `h5frames_read` writes for a selection.
typedef struct h5frames_output {
  // As {frames, rows, columns}, in row-major order.
  uint64_t shape[3];
  h5frames_dtype dtype;
  // The size of the buffer.
  size_t bytes;
} h5frames_output;

// The commonest options of a read; a request has them all.
//
// Zero in any field is its default, so `{0}` selects every whole frame as it is stored.
typedef struct h5frames_selection {
  // The first of `frame_count` consecutive frames, counted from 0.
  uint64_t first_frame;
  // The default is all the frames from `first_frame` on.
  uint64_t frame_count;
  // If not null, `frame_count` frame numbers in any order, which replace `first_frame`.
  const uint64_t *frames;
  // Of the window, as {rows, columns}. The default is the frame's.
  uint64_t size[2];
  // As {row, column}, for the two placements that name a pixel.
  uint64_t pixel[2];
  // One of `H5FRAMES_AROUND_*`, or `H5FRAMES_FROM_PIXEL`.
  uint32_t placement;
  // The default is the scan's type, at least 32 bits for sums, and a float for roots and NaN.
  h5frames_dtype dtype;
  // Sums squares of this many pixels a side.
  uint32_t bin;
  // Sums this many consecutive frames.
  uint32_t sum_frames;
  // Any of `H5FRAMES_TRANSPOSE` to `H5FRAMES_NO_FILE_MASK`, joined by `|`.
  uint32_t flags;
  // One of `H5FRAMES_INVALID_*`.
  uint32_t invalid;
  // One of `H5FRAMES_MISSING_*`.
  uint32_t missing;
  // The default is that of the scan's options.
  uint32_t threads;
} h5frames_selection;

// The commonest options for opening a scan. Zero in any field is its default. A request has them all.
typedef struct h5frames_options {
  // Datasets, groups or patterns that hold the frames. One applies to every source, several to a single
  // source, and as many as there are sources pair up. Without any, the frames are found.
  const char *const *datasets;
  size_t dataset_count;
  // More folders that the names inside the files may lead to.
  const char *const *allow;
  size_t allow_count;
  // The name or the index of a channel, where the frames have a channel axis.
  const char *channel;
  // For opening and for each read. The default is the cores that the process may use.
  uint32_t threads;
  // One of `H5FRAMES_IO_*`.
  uint32_t io;
} h5frames_options;

// Where the detector stands, in SI units. What the file does not say is NaN.
typedef struct h5frames_geometry {
  // As {row, column}, in pixels from the corner of the frame.
  double beam_center[2];
  // As {height, width}.
  double pixel_size_m[2];
  double distance_m;
  double wavelength_m;
} h5frames_geometry;

// Says how a program's users set an option, or returns null if they cannot.
//
// `option` is a name such as "missing", and `value` is what to set it to, or null if there is no one value.
// The result is copied before the next call.
typedef const char *(*h5frames_spelling)(const char *option, const char *value);

#define H5FRAMES_UINT8 1

#define H5FRAMES_INT8 2

#define H5FRAMES_UINT16 3

#define H5FRAMES_INT16 4

#define H5FRAMES_UINT32 5

#define H5FRAMES_INT32 6

#define H5FRAMES_UINT64 7

#define H5FRAMES_INT64 8

#define H5FRAMES_FLOAT16 9

#define H5FRAMES_FLOAT32 10

#define H5FRAMES_FLOAT64 11

#define H5FRAMES_COMPLEX64 12

#define H5FRAMES_COMPLEX128 13

// The type of an `h5frames_array` with one byte for each boolean. No frame has it.
#define H5FRAMES_BOOL 100

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *h5frames_version(void);

// The bytes of one pixel, or 0 if `dtype` is not a type.
size_t h5frames_dtype_size(h5frames_dtype dtype);

// Lays weights out. `request` may be null, here and below, for the options that the scan was opened with.
//
// `*projection` becomes a handle for `h5frames_projection_free`, or null on failure.
enum h5frames_status h5frames_projection_new(const struct h5frames_scan *scan,
                                             const struct h5frames_request *request,
                                             const struct h5frames_weights *weights,
                                             struct h5frames_projection **projection);

// Describes what `h5frames_project` writes, without decoding anything. The shape is {frames, 1, K}.
enum h5frames_status h5frames_get_projection_output(const struct h5frames_scan *scan,
                                                    const struct h5frames_request *request,
                                                    const struct h5frames_projection *projection,
                                                    struct h5frames_output *output);

// Writes the K weighted sums of each frame. `bytes` must be what `h5frames_get_projection_output` gives.
enum h5frames_status h5frames_project(const struct h5frames_scan *scan,
                                      const struct h5frames_request *request,
                                      const struct h5frames_projection *projection,
                                      void *out,
                                      size_t bytes);

// Frees a projection. Null is ignored.
void h5frames_projection_free(struct h5frames_projection *projection);

// Checks a selection and describes its result, without decoding anything. `selection` may be null.
enum h5frames_status h5frames_get_output(const struct h5frames_scan *scan,
                                         const struct h5frames_selection *selection,
                                         struct h5frames_output *output);

// The same for a request.
enum h5frames_status h5frames_get_request_output(const struct h5frames_scan *scan,
                                                 const struct h5frames_request *request,
                                                 struct h5frames_output *output);

// Decodes a selection straight into `out`, which must be aligned for its type. `selection` may be null.
//
// `bytes` must be what `h5frames_get_output` gives. `valid` is null, or gets one byte for each pixel: 1 if
// it is valid and 0 if not. The buffers need no initial values, and hold no defined ones after a failure.
enum h5frames_status h5frames_read(const struct h5frames_scan *scan,
                                   const struct h5frames_selection *selection,
                                   void *out,
                                   size_t bytes,
                                   uint8_t *valid);

// The same for a request, whose options for opening files have no effect here.
enum h5frames_status h5frames_read_request(const struct h5frames_scan *scan,
                                           const struct h5frames_request *request,
                                           void *out,
                                           size_t bytes,
                                           uint8_t *valid);

// Makes a request with the options that `scan` was opened with, or with the defaults if that is null.
//
// `*request` becomes a handle for `h5frames_request_free`, or null on failure.
enum h5frames_status h5frames_request_new(const struct h5frames_scan *scan,
                                          struct h5frames_request **request);

// Sets an option. The name has underscores, as in "sum_frames", and the value is spelt as on the command line.
//
// An option that takes no value there takes "on" or "off".
enum h5frames_status h5frames_request_set(struct h5frames_request *request,
                                          const char *name,
                                          const char *value);

// Gives an option such as "mask" a copy of a row-major array with `rank` axes, in place of a file's name.
enum h5frames_status h5frames_request_set_array(struct h5frames_request *request,
                                                const char *name,
                                                h5frames_dtype dtype,
                                                const uint64_t *shape,
                                                size_t rank,
                                                const void *values);

// Sets the option "frames" to a copy of `count` frame numbers, in any order.
enum h5frames_status h5frames_request_set_frames(struct h5frames_request *request,
                                                 const uint64_t *frames,
                                                 size_t count);

// Frees a request. A scan that was opened with it stays open. Null is ignored.
void h5frames_request_free(struct h5frames_request *request);

// Opens "FILE" or "FILE::/path" with the default options. Either half may be a pattern.
//
// `*scan` becomes a handle for `h5frames_close`, or null on failure.
enum h5frames_status h5frames_open(const char *source, struct h5frames_scan **scan);

// Opens `count` sources as one scan, in the order given. `options` may be null.
enum h5frames_status h5frames_open_sources(const char *const *sources,
                                           size_t count,
                                           const struct h5frames_options *options,
                                           struct h5frames_scan **scan);

// Opens `count` sources as one scan, with the options of a request.
enum h5frames_status h5frames_open_request(const char *const *sources,
                                           size_t count,
                                           const struct h5frames_request *request,
                                           struct h5frames_scan **scan);

// Closes a scan that no other thread is still using. Null is ignored.
void h5frames_close(struct h5frames_scan *scan);

// Writes three numbers: the frames (the missing ones included), the rows and the columns.
enum h5frames_status h5frames_get_shape(const struct h5frames_scan *scan, uint64_t *shape);

// Gives the type that holds every source's pixels without loss.
enum h5frames_status h5frames_get_dtype(const struct h5frames_scan *scan, h5frames_dtype *dtype);

// Gives the geometry that the first source states.
enum h5frames_status h5frames_get_geometry(const struct h5frames_scan *scan,
                                           struct h5frames_geometry *geometry);

// Copies the first source's `pixel_mask`, or zeros if it has none. `count` must be rows * columns.
enum h5frames_status h5frames_get_pixel_mask(const struct h5frames_scan *scan, uint32_t *flags, size_t count);

// Gives the number of sources that were joined, with patterns expanded. A Dectris series is one source.
enum h5frames_status h5frames_get_source_count(const struct h5frames_scan *scan, size_t *count);

// Gives the leading axes that were flattened into one source's frames; a 2-D dataset has none.
//
// `*axes` leads to `*rank` lengths, and stays valid until the scan is closed.
enum h5frames_status h5frames_get_source_axes(const struct h5frames_scan *scan,
                                              size_t source,
                                              const uint64_t **axes,
                                              size_t *rank);

// The message of the calling thread's latest failure, or "" if it has had none.
//
// It is UTF-8, and stays valid until that thread fails again or ends.
const char *h5frames_last_error(void);

// Like `h5frames_last_error`, with each option that would get past the failure in the words of `spell`.
//
// An option without words is left out, and all are if `spell` is null. The message stays valid until the
// thread calls this function again or ends.
const char *h5frames_last_error_worded(h5frames_spelling spell);

// XDS: opens a scan in place of any other. `info` has 1024 elements. `*error` becomes 0 or -4.
void plugin_open(const char *master, int *info, int *error);

// XDS: gives the columns (`nx`), the rows (`ny`), the bytes of a stored pixel, the pixel's width (`qx`) and
// height (`qy`) in metres or 0 if the file has none, and the number of frames. `*error` becomes 0 or -2.
void plugin_get_header(int *nx,
                       int *ny,
                       int *nbytes,
                       float *qx,
                       float *qy,
                       int *frames,
                       int *info,
                       int *error);

// XDS: reads a frame, counted from 1, into `*nx * *ny` integers. Any number of threads may call it at once.
//
// `*error` becomes 0, -2 if the frame cannot be read, or -3 if the pixels are not integers. `info` is left
// alone, since the threads may share it.
void plugin_get_data(int *frame, int *nx, int *ny, int *data, int *info, int *error);

// XDS: closes the scan, if one is open. `*error` becomes 0.
void plugin_close(int *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* H5FRAMES_H */
