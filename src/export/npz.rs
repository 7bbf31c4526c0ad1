//! Sparse matrices, as `scipy.sparse.save_npz` writes them.

use std::io::{self, BufWriter, Read, Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::dtype::Dtype;
use crate::error::{Error, Result};
use crate::frames::{Selection, SparseOptions};
use crate::npy;

/// Streams [`Selection::sparse`] in bounded memory, and returns the number of entries.
pub fn write_npz(selection: &Selection, options: &SparseOptions, out: &mut dyn Write) -> Result<u64> {
    // An array's header holds its length, so the entries wait until they are all there.
    let folder = options.spill_folder.clone().unwrap_or_else(std::env::temp_dir);
    let spool =
        || BufWriter::with_capacity(1 << 18, tempfile::spooled_tempfile_in(options.memory / 6, &folder));
    let (mut indices, mut data) = (spool(), spool());
    let in_folder = |error: io::Error| Error::from(error).in_file(&folder);
    let array = selection.stream_sparse(options, &mut |more_indices, more_data| {
        indices.write_all(more_indices).and_then(|()| data.write_all(more_data)).map_err(in_folder)
    })?;
    indices.rewind().and_then(|()| data.rewind()).map_err(in_folder)?;

    let mut zip = ZipWriter::new_stream(BufWriter::with_capacity(1 << 18, out));
    let mut add = |name: &str, header: Vec<u8>, body: &mut dyn Read| -> io::Result<()> {
        let stored =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        zip.start_file(format!("{name}.npy"), stored)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 18, Read::chain(&header[..], body)), &mut zip)
            .map(drop)
    };
    add("format", npy::described("|S3", &[]), &mut &if options.by_pixel { b"csc" } else { b"csr" }[..])?;
    add("shape", npy::header(Some(Dtype::I64), &[2]), &mut bytemuck::cast_slice(&array.shape))?;
    add("_is_array", npy::header(None, &[]), &mut &[1][..])?;
    add(
        "indptr",
        npy::header(Some(array.indptr.dtype()), &[array.indptr.shape()[0] as u64]),
        &mut array.indptr.as_bytes(),
    )?;
    add("indices", npy::header(Some(array.index_dtype), &[array.nnz]), indices.get_mut())?;
    add("data", npy::header(Some(array.dtype), &[array.nnz]), data.get_mut())?;
    zip.finish().map_err(io::Error::from)?.into_inner().flush()?;
    Ok(array.nnz)
}
