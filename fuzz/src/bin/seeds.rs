//! Makes the seeds of each target from the fixtures, in `corpus/TARGET`.

use std::path::Path;
use std::sync::Arc;

use h5frames::fuzzing::{self, Encoding};
use h5frames::{Dataset, Layout, Object, Result};
use h5frames_fuzz::{self as fuzz, Action, FIXTURES, chunk, excerpt, exercise};

/// Longer inputs are slow, and few of their bytes matter.
const LONGEST: usize = 40_000;

fn save(target: &str, seed: &[u8]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    if seed.len() <= LONGEST {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("seed-{:016x}", exercise::hash(seed))), seed).unwrap();
    }
}

fn main() {
    for (path, file) in FIXTURES.iter() {
        save("file", file);
        // The scan's frames are too large, and the other data files are all alike.
        if !path.to_string_lossy().contains("_data_") {
            exercise::note(seed_objects(file));
        }
    }
    for scan in 0..fuzz::storage::SCANS.len() as u8 {
        save("storage", &[scan, 20, 30, 3, 40, 12, 18, 25]);
    }
    for request in REQUESTS {
        save("request", request.replace(' ', "\n").as_bytes());
    }
    seed_array_files();
}

/// Between them, these use each option.
const REQUESTS: [&str; 8] = [
    "frames=0:8:2,3,9: shard=1/2 missing=skip roi=2:12:2,3: dtype=float32 invalid=nan",
    "frames=projections[0:3] dark=auto flat=auto size=8x6 center=auto bin=2",
    "size=8 center=5,6 transpose=on flip_ud=on flip_lr=on sqrt=on fftshift=on",
    "frames=:6 scan_shape=3x1 sum_frames=2 markers=off keep_overloads=on no_file_mask=on",
    "dataset=/*/data/d?t[a-z] axes=yfx scan_shape=file missing=fill center=beam size=4",
    "channel=0 axes=cyx frames=darks io=read",
    "mask=a.npy invert_mask=on pixels=a.h5::/b cache=c allow=d threads=2 limit=frames=7",
    "channel=0:900:20 dataset=0,4.5,inf",
];

fn seed_array_files() {
    use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, colortype};
    let stored = |name: &str| std::fs::read(fuzz::fixtures_folder().join("layouts").join(name)).unwrap();
    let save = |extension: &str, bytes: &[u8]| {
        let number = fuzz::user_input::EXTENSIONS.iter().position(|known| *known == extension).unwrap();
        save("array_file", &[&[number as u8], bytes].concat());
    };
    save("npy", &stored("mask.npy"));
    save("npz", &stored("weights.npz"));
    let labels: Vec<u8> = (0..18 * 24).map(|pixel| (pixel / 100) as u8).collect();
    let floats: Vec<f32> = labels.iter().map(|&label| label.into()).collect();
    for compression in [
        Compression::Uncompressed,
        Compression::Lzw,
        Compression::Packbits,
        Compression::Deflate(DeflateLevel::Fast),
    ] {
        let [mut narrow, mut wide] = [(); 2].map(|()| std::io::Cursor::new(Vec::new()));
        let encoder = |file| TiffEncoder::new(file).unwrap().with_compression(compression);
        encoder(&mut narrow).write_image::<colortype::Gray8>(24, 18, &labels).unwrap();
        encoder(&mut wide).write_image::<colortype::Gray32Float>(24, 18, &floats).unwrap();
        save("tif", narrow.get_ref());
        save("tif", wide.get_ref());
    }
}

fn seed_objects(file: &Arc<[u8]>) -> Result<()> {
    let excerpt = |target: &str, path: &str, action: Action| {
        // Each run of that target asks only one of many things.
        let runs = if target == "conventions" { 12 } else { 2 };
        save(target, &excerpt::record(file, path, action, runs));
    };
    let (root, mut left) = (h5frames::File::from_bytes(file.clone())?.root()?, 200);
    if file.len() < 100_000 {
        fuzzing::messages_in(file)?.iter().for_each(|message| save("message", message));
    }
    excerpt("group", "/", fuzz::links_and_attributes);
    excerpt("conventions", "", fuzz::conventions);
    for link in
        root.links()?.iter().filter(|link| matches!(root.get(link.name()), Ok(Object::Group(_)))).take(8)
    {
        excerpt("conventions", link.name(), fuzz::conventions);
    }
    if let Some(start) = file.windows(4).position(|signature| signature == b"MDCI") {
        save("cache_image", &file[start..]);
    }
    root.walk(|entry| {
        if let Ok(Object::Dataset(dataset)) = &entry.object
            && (dataset.datatype().dtype().is_none()
                || matches!(dataset.attribute("DIMENSION_LIST"), Ok(Some(_))))
        {
            excerpt("heap", &entry.path, fuzz::columns);
            fuzzing::references_in(dataset).iter().flatten().for_each(|seed| save("reference", seed));
        }
        match entry.object {
            Ok(Object::Dataset(dataset))
                if dataset.shape().len() > 1
                    || dataset.layout() != Layout::Contiguous
                    || dataset.path().rfind('/') == Some(0) =>
            {
                let target = if dataset.layout() == Layout::Virtual { "virtual" } else { "dataset" };
                excerpt(target, &entry.path, fuzz::values);
                if dataset.shape().len() > 1 {
                    excerpt("window", &entry.path, fuzz::window);
                    excerpt("levels", &entry.path, fuzz::levels);
                    if dataset.filters().iter().any(|filter| filter.id() == 32008)
                        && dataset.shape().iter().product::<u64>() > 2000
                    {
                        excerpt("planes", &entry.path, fuzz::planes);
                    }
                }
                if dataset.layout() == Layout::Chunked {
                    excerpt("chunk_index", &entry.path, fuzz::chunks);
                    exercise::note(seed_chunk(&dataset));
                }
                if dataset.attributes().is_ok_and(|all| !all.is_empty()) {
                    excerpt("group", &entry.path, fuzz::links_and_attributes);
                }
            }
            Ok(Object::Dataset(_)) => {}
            _ => excerpt("group", &entry.path, fuzz::links_and_attributes),
        }
        left -= 1;
        if left == 0 { Err(h5frames::Error::new(h5frames::ErrorKind::Cancelled, "enough")) } else { Ok(()) }
    })
}

fn seed_chunk(dataset: &Dataset) -> Result<()> {
    let filters =
        dataset.filters().iter().map(|filter| (filter.id(), filter.parameters().to_vec())).collect();
    let element_size = dataset.datatype().size();
    let total = dataset.chunk_shape().unwrap_or_default().iter().product::<u64>() as usize * element_size;
    let encoding = Encoding { filters, element_size, total };
    let Some(first) = dataset.chunks()?.into_iter().find(|chunk| chunk.filter_mask == 0) else {
        return Ok(());
    };
    let stored = dataset.with_chunk(&first, <[u8]>::to_vec)?;
    let Some(seed) = chunk::write(&encoding, &stored) else { return Ok(()) };
    save("pipeline", &seed);
    let target = match encoding.filters.last() {
        Some((4, _)) => "szip",
        Some((5, _)) => "nbit",
        Some((6, _)) => "scale_offset",
        Some((32000, _)) => "lzf",
        Some((32001, _)) => "blosc",
        Some((32004, _)) => "lz4",
        Some((32008, _)) => "bitshuffle",
        Some((32013, _)) => "zfp",
        Some((32015, _)) => "zstd",
        Some((32026, _)) => "blosc2",
        _ => return Ok(()),
    };
    save(target, &seed);
    // No fixture packs compounds, so wrap its number in an array, and that in a compound with an opaque member.
    if let [(5, parameters)] = &encoding.filters[..]
        && let [_, _, count, number @ ..] = &parameters[..]
    {
        let size = element_size as u32;
        let compound = [0, 0, count / 4, 3, 4 * size, 2, 0, 2, 3 * size];
        let filters = vec![(5, [&compound, number, &[3 * size, 4, size]].concat())];
        chunk::write(&Encoding { filters, ..encoding }, &stored).inspect(|seed| save(target, seed));
    }
    // Both filters have a header of 12 bytes, which ends in the block size, and then the first block's length.
    if let ("lz4" | "bitshuffle", Some((&[.., a, b, _, _, c, d], rest))) =
        (target, stored.split_first_chunk::<16>())
    {
        let len = u16::from_be_bytes([a, b]).min(total as u16).to_le_bytes();
        save("lz4_block", &[&len, &rest[..rest.len().min(u16::from_be_bytes([c, d]).into())]].concat());
    }
    Ok(())
}
