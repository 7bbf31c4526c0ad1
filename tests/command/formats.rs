//! Each output format, read back by another decoder, and masks that other encoders wrote.

use std::fs::{self, File};
use std::io::{Cursor, Read};

use tiff::decoder::{Decoder, DecodingResult};

use crate::common::{Npy, fixtures};
use crate::{assert_refused, command, succeeds};

/// What a command writes to a file with this extension.
fn written(line: &str, extension: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    succeeds(&mut command(folder.path(), &format!("{line} -o out.{extension}")));
    fs::read(folder.path().join(format!("out.{extension}"))).unwrap()
}

fn array(line: &str) -> Npy {
    Npy::parse(&written(line, "npy")).unwrap()
}

fn elements<T: bytemuck::Pod>(array: &Npy) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&array.bytes)
}

#[test]
fn results_do_not_depend_on_vector_level_io_or_threads() {
    for line in [
        "read @/eiger/scan_master.h5 --frames 4:8 --size 301x203 --center beam --dtype float32 --invalid nan -o -",
        "read @/eiger/scan_master.h5 --frames 0:4 --size 600 --bin 2 --sum-frames 2 --sqrt --transpose -o -",
        "sum @/layouts/blemished.h5::stripes --op mean -o -",
        "stats @/layouts/blemished.h5::stripes",
        "sparse @/eiger/scan_master.h5 --frames 5:7 --by-pixel -o -",
    ] {
        let run = |level: &str, more: &str| {
            succeeds(command(&fixtures(), &format!("{line} {more}")).env("H5FRAMES_SIMD", level))
        };
        let expected = run("portable", "--io read --threads 1");
        for (level, more) in [("", "--io mmap"), ("avx2", "--io read --threads 2"), ("avx512", "--threads 7")]
        {
            assert!(run(level, more) == expected, "{line} {more} with {level}");
        }
    }
}

#[test]
fn tiff_and_raw_hold_what_npy_does() {
    for line in [
        "read @/layouts/stack.h5",
        "read @/layouts/stack.h5 --roi 0:3,0:5 --dtype uint8",
        "read @/layouts/stack.h5 --dtype int32 --transpose",
        "read @/layouts/stack.h5 --sqrt",
        "sum @/layouts/stack.h5 --dtype uint64",
        "dump @/layouts/grid.h5 raster --dtype float64",
    ] {
        let expected = array(line);
        assert_eq!(written(line, "raw"), expected.bytes, "{line}");
        let tiff = written(line, "tif");
        assert_eq!(tiff[4] % 2, 0, "{line}: the first directory is at an odd offset");
        let (mut decoder, mut bytes) = (Decoder::new(Cursor::new(tiff)).unwrap(), Vec::new());
        loop {
            let (columns, rows) = decoder.dimensions().unwrap();
            assert!(expected.shape.ends_with(&[rows as usize, columns as usize]), "{line}");
            match (&*expected.dtype, decoder.read_image().unwrap()) {
                ("uint8", DecodingResult::U8(page)) => bytes.extend(page),
                ("uint16", DecodingResult::U16(page)) => bytes.extend_from_slice(bytemuck::cast_slice(&page)),
                ("int32", DecodingResult::I32(page)) => bytes.extend_from_slice(bytemuck::cast_slice(&page)),
                ("uint64", DecodingResult::U64(page)) => bytes.extend_from_slice(bytemuck::cast_slice(&page)),
                ("float32", DecodingResult::F32(page)) => {
                    bytes.extend_from_slice(bytemuck::cast_slice(&page))
                }
                ("float64", DecodingResult::F64(page)) => {
                    bytes.extend_from_slice(bytemuck::cast_slice(&page))
                }
                _ => panic!("{line} has the wrong sample format"),
            }
            if !decoder.more_images() {
                break;
            }
            decoder.next_image().unwrap();
        }
        assert_eq!(bytes, expected.bytes, "{line}");
    }
}

#[test]
fn a_tiff_gets_a_type_that_viewers_read() {
    for (line, dtype) in [
        ("sum @/layouts/stack.h5", "int32"),
        ("sum @/layouts/stack.h5 --op mean", "float32"),
        ("sum @/layouts/stack.h5 --op max", "uint16"),
        ("read @/eiger/scan_master.h5 --size 8 --invalid nan", "float32"),
        ("read @/types/numbers_new.h5::int8_le", "int16"),
        ("read @/types/numbers_new.h5::uint64_le --roi 0:1,0:3 --frames 0", "int32"),
        ("dump @/types/numbers_new.h5 int8_le", "int16"),
        ("dump @/types/numbers_new.h5 int64_le --slice 0,0:1", "int32"),
        ("dump @/types/numbers_new.h5 float16_le", "float32"),
        ("dump @/types/numbers_new.h5 float64_le --slice 0", "float32"),
    ] {
        assert!(written(line, "tif") == written(&format!("{line} --dtype {dtype}"), "tif"), "{line}");
    }
}

#[test]
fn a_tiff_refuses_a_value_that_32_bits_cannot_hold() {
    let folder = tempfile::tempdir().unwrap();
    for line in [
        "sum @/types/numbers_new.h5::uint32_le --markers off",
        "read @/types/numbers_new.h5::int64_le",
        "dump @/types/numbers_new.h5 uint64_le",
    ] {
        let output = command(folder.path(), &format!("{line} -o out.tif")).output().unwrap();
        assert_refused(&output, "ImageJ");
        assert_refused(&output, "--dtype");
        assert!(!folder.path().join("out.tif").exists());
    }
}

#[test]
fn npz_holds_the_values_above_the_threshold() {
    let mut expected = elements::<u32>(&array("read @/layouts/stack.h5 --dtype uint32"));
    expected.iter_mut().filter(|value| **value <= 1).for_each(|value| *value = 0);
    for (options, format) in [("", "csr"), (" --by-pixel", "csc"), (" --by-pixel --memory 0", "csc")] {
        let npz = written(&format!("sparse @/layouts/stack.h5 --threshold 1{options}"), "npz");
        let mut zip = zip::ZipArchive::new(Cursor::new(npz)).unwrap();
        let [name, arrays @ ..] = ["format", "shape", "indptr", "indices", "data"].map(|name| {
            let mut bytes = Vec::new();
            zip.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        });
        let [shape, indptr, indices, data] = arrays.map(|bytes| Npy::parse(&bytes).unwrap());
        assert!(name.ends_with(format.as_bytes()) && elements::<i64>(&shape) == [11, 18 * 24]);
        let (indices, data, mut dense) =
            (elements::<i32>(&indices), elements::<u32>(&data), vec![0; expected.len()]);
        for (line, ends) in elements::<i32>(&indptr).windows(2).enumerate() {
            for entry in ends[0] as usize..ends[1] as usize {
                let other = indices[entry] as usize;
                dense[if format == "csr" { line * 432 + other } else { other * 432 + line }] = data[entry];
            }
        }
        assert_eq!(dense, expected, "{options}");
    }
}

#[test]
fn a_preview_is_brighter_with_more_counts_and_marks_the_mask_and_the_window() {
    let source = "@/layouts/stack.h5 --mask @/layouts/mask.npy";
    let mut decoder =
        png::Decoder::new(Cursor::new(written(&format!("preview {source} --roi 8:13,2:9"), "png")));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut picture = [[0; 3]; 18 * 24];
    let frame = decoder.read_info().unwrap().next_frame(picture.as_flattened_mut()).unwrap();
    assert_eq!((frame.height, frame.width), (18, 24));

    let mut shades = Vec::new();
    for (at, (colour, sum)) in
        picture.into_iter().zip(elements::<u64>(&array(&format!("sum {source}")))).enumerate()
    {
        match (at / 24, at % 24) {
            (3..6, 10..) => assert_eq!(colour, [128; 3]),
            (8 | 12, 2..9) | (8..13, 2 | 8) => assert_eq!(colour, [255, 48, 48]),
            // Green rises along viridis.
            _ => shades.push((sum, colour[1])),
        }
    }
    shades.sort();
    assert!(shades.is_sorted_by_key(|shade| shade.1) && shades[0].1 + 100 < shades[shades.len() - 1].1);
}

#[test]
fn masks_from_other_encoders_flag_what_is_not_zero() {
    use tiff::encoder::{Compression, TiffEncoder, colortype};
    let folder = tempfile::tempdir().unwrap();
    let create = |name: &str| File::create(folder.path().join(name)).unwrap();
    let is_flagged = |at: usize| matches!((at / 24, at % 24), (3..6, 10..));
    let flags: Vec<u16> = (0..432).map(|at| 256 * u16::from(is_flagged(at))).collect();
    let mut encoder = TiffEncoder::new(create("lzw.tif")).unwrap().with_compression(Compression::Lzw);
    encoder.write_image::<colortype::Gray16>(24, 18, &flags).unwrap();

    // The header is as NumPy writes it for a big-endian array in column-major order.
    let header = format!("{:117}\n", "{'descr': '>f4', 'fortran_order': True, 'shape': (18, 24), }");
    let mut npy = [b"\x93NUMPY\x01\x00v\x00", header.as_bytes()].concat();
    npy.extend(
        (0..432).flat_map(|at| if is_flagged(at % 18 * 24 + at / 18) { 0.25f32 } else { -0.0 }.to_be_bytes()),
    );
    std::fs::write(folder.path().join("fortran.npy"), npy).unwrap();

    let sum = |mask: &str| command(folder.path(), &format!("sum @/layouts/stack.h5 -o - --mask {mask}"));
    for mask in ["lzw.tif", "fortran.npy"] {
        assert!(succeeds(&mut sum(mask)) == succeeds(&mut sum("@/layouts/mask.npy")), "{mask}");
    }
    TiffEncoder::new(create("turned.tif")).unwrap().write_image::<colortype::Gray16>(18, 24, &flags).unwrap();
    assert_refused(&sum("turned.tif").output().unwrap(), "[24, 18]");
}

// Windows allows no control characters in the name of a file.
#[cfg(unix)]
#[test]
fn a_column_name_is_no_formula_and_holds_no_control_character() {
    let folder = tempfile::tempdir().unwrap();
    for (name, header) in [
        ("=1+1", "'=1+1::entry/sample/x"),
        ("@a,\"b\"", "\"'@a,\"\"b\"\"::entry/sample/x\""),
        ("-\x1b[2J\r\n", "'-"),
    ] {
        fs::copy(fixtures().join("eiger/scan_master.h5"), folder.path().join(name)).unwrap();
        let line = format!("stats @/eiger/scan_master.h5 --frames 3 --size 8 --with={name}::entry/sample/x");
        let csv = String::from_utf8(succeeds(&mut command(folder.path(), &line))).unwrap();
        assert!(
            csv.starts_with(&format!("frame,total,max,nonzero,invalid,com_row,com_col,{header}")),
            "{csv}"
        );
        assert_eq!(csv.matches(char::is_control).collect::<String>(), "\n\n");
    }
}
