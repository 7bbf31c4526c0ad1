// An uninitialised array that Octave returns from a MEX function without copying it.
//
// Octave copies what mxCreateUninitNumericArray makes, but shares an mxArray that wraps one of its own
// values.

#include <memory>

// mex.h is for C: its mxArray conflicts with this one.
#include <octave/oct.h>
#include <octave/mxarray.h>

#include <octave/mexproto.h>

// From Octave 7 an Array can adopt memory, and builds with polymorphic allocators adopt an mxArray's anyway.
#if OCTAVE_MAJOR_VERSION >= 7 && !defined(OCTAVE_HAVE_STD_PMR_POLYMORPHIC_ALLOCATOR)

template <typename T> static octave_value uninitialised(const dim_vector &shape) {
    return Array<T>(std::allocator<T>().allocate(shape.safe_numel()), shape);
}

extern "C" mxArray *create_array(mwSize rank, const mwSize *dims, mxClassID type) {
    dim_vector shape = dim_vector::alloc(rank);
    for (mwSize axis = 0; axis < rank; axis++) {
        shape(axis) = dims[axis];
    }
    bool is_single = type == mxSINGLE_CLASS;
    mxArray own(false, is_single ? uninitialised<float>(shape) : uninitialised<double>(shape));
    // A call that changes nothing gives an mxArray that Octave manages, and frees after an error.
    mxArray *argument = &own, *managed;
    mexCallMATLAB(1, &managed, 1, &argument, is_single ? "single" : "double");
    return managed;
}

#else

extern "C" mxArray *create_array(mwSize rank, const mwSize *dims, mxClassID type) {
    return mxCreateUninitNumericArray(rank, dims, type, mxREAL);
}

#endif
