//! Sparse matrices, as `scipy.sparse.save_npz` writes them.

use std::io::{self, BufWriter, Read, Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::api::Selection;
use crate::dtype::Dtype;
use crate::error::{Error, Result};
use crate::npy;
use crate::reduce::SparseOptions;

const BUFFER_BYTES: usize = 256 << 10;

/// The indices and the values may each keep one part in this many of the permitted memory.
const MEMORY_PARTS: usize = 6;

/// Streams [`Selection::sparse`] in bounded memory, and returns the number of entries.
pub fn write_npz(selection: &Selection, options: &SparseOptions, out: &mut dyn Write) -> Result<u64> {
    // An array's header holds its length, so the entries wait until they are all there.
    let folder = options.spill_folder.clone().unwrap_or_else(std::env::temp_dir);
    let spool = || {
        let file = tempfile::spooled_tempfile_in(options.memory / MEMORY_PARTS, &folder);
        BufWriter::with_capacity(BUFFER_BYTES, file)
    };
    let mut indices = spool();
    let mut data = spool();
    let in_folder = |error: io::Error| Error::from(error).in_file(&folder);
    let matrix = selection.stream_sparse(options, &mut |more_indices, more_data| {
        indices.write_all(more_indices).map_err(in_folder)?;
        data.write_all(more_data).map_err(in_folder)
    })?;
    indices.rewind().map_err(in_folder)?;
    data.rewind().map_err(in_folder)?;

    let mut zip = ZipWriter::new_stream(BufWriter::with_capacity(BUFFER_BYTES, out));
    let mut add = |name: &str, header: Vec<u8>, values: &mut dyn Read| -> io::Result<()> {
        let stored =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        zip.start_file(format!("{name}.npy"), stored)?;
        zip.write_all(&header)?;
        io::copy(&mut io::BufReader::with_capacity(BUFFER_BYTES, values), &mut zip)?;
        Ok(())
    };
    let mut format: &[u8] = if options.by_pixel { b"csc" } else { b"csr" };
    add("format", npy::described("|S3", &[]), &mut format)?;
    add("shape", npy::header(Some(Dtype::I64), &[2]), &mut bytemuck::cast_slice(&matrix.shape))?;
    // This makes SciPy load a sparse array, and not one of its older matrix classes.
    let mut is_array: &[u8] = &[true.into()];
    add("_is_array", npy::header(None, &[]), &mut is_array)?;
    let indptr = &matrix.indptr;
    add("indptr", npy::header(Some(indptr.dtype()), &[indptr.shape()[0] as u64]), &mut indptr.as_bytes())?;
    add("indices", npy::header(Some(matrix.index_dtype), &[matrix.nnz]), indices.get_mut())?;
    add("data", npy::header(Some(matrix.dtype), &[matrix.nnz]), data.get_mut())?;
    zip.finish().map_err(io::Error::from)?.into_inner().flush()?;
    Ok(matrix.nnz)
}
