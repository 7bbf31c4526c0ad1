//! Values that are not plain numbers. `fixtures/scripts/structured.py` and `writers.py` wrote what is expected here.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::ControlFlow;

use h5frames::num_complex::Complex64;
use h5frames::{Dataset, ErrorKind, File, Object, ObjectReference, Span};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::common::fixtures;

fn open(name: &str) -> File {
    File::open(fixtures().join(name)).unwrap()
}

fn twins() -> [File; 2] {
    ["types/structured_old.h5", "types/structured_new.h5"].map(open)
}

/// The values of a dataset, which the root's attribute of the same name must have too.
fn both<T: DeserializeOwned + PartialEq + Debug>(file: &File, name: &str) -> Vec<T> {
    let values = file.dataset(name).unwrap().read_as().unwrap();
    let attribute = file.root().unwrap().attribute(name).unwrap().unwrap();
    assert_eq!(attribute.read_as::<T>().unwrap(), values, "{name}");
    values
}

fn target(file: &File, reference: &ObjectReference) -> Dataset {
    match file.dereference(reference).unwrap() {
        Object::Dataset(dataset) => dataset,
        other => panic!("{other:?}"),
    }
}

#[derive(Debug, Deserialize, PartialEq)]
enum Shell {
    K,
    L,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Peak {
    // The order differs from the file's.
    energy: f64,
    name: String,
    shell: Shell,
    fitted: bool,
    position: (i16, i64),
    covariance: [[f32; 2]; 2],
    counts: Vec<u32>,
    code: Vec<u8>,
}

#[test]
fn a_table_fills_a_struct() {
    let last = Peak {
        energy: 22.16,
        name: String::new(),
        shell: Shell::L,
        fitted: true,
        position: (7, 8),
        covariance: [[9.0, 8.0], [7.0, 6.0]],
        counts: vec![1],
        code: b"Ag\xb5!".to_vec(),
    };
    for file in twins() {
        let peaks: Vec<Peak> = both(&file, "peaks");
        assert_eq!((peaks[0].name.as_str(), &peaks[0].counts[..]), ("Cu Kα", &[5, 6, 7][..]));
        assert_eq!(peaks[2], last);
        let table = file.dataset("peaks").unwrap();
        let ends = table.read_slice_as::<Peak>(&[Span { start: 0, step: 2, count: 2 }]).unwrap();
        assert_eq!([&ends[0], &ends[1]], [&peaks[0], &peaks[2]]);
        assert_eq!(table.field("shell").unwrap().read_as::<String>().unwrap(), ["K", "K", "L"]);
        let positions: Vec<BTreeMap<String, i8>> = table.field("position").unwrap().read_as().unwrap();
        assert_eq!(positions[0]["column"], -4);
    }
}

#[test]
fn a_type_that_would_lose_something_is_refused() {
    let table = open("types/structured_new.h5").dataset("peaks").unwrap();
    let field = |name| table.field(name).unwrap();
    let errors = [
        field("position").read_as::<(u8, u8)>().unwrap_err(),
        field("position").read_as::<(i16,)>().unwrap_err(),
        field("counts").read_as::<[u16; 2]>().unwrap_err(),
        field("energy").read_as::<i64>().unwrap_err(),
        field("code").read_as::<String>().unwrap_err(),
        field("energy").read_strings(&[]).unwrap_err(),
    ];
    for error in errors {
        assert!(error.kind() == ErrorKind::Request && error.to_string().contains("::/peaks"), "{error}");
    }
}

#[test]
fn arrays_sequences_and_opaque_values() {
    for file in twins() {
        assert_eq!(both::<[i16; 3]>(&file, "vectors")[3], [10, 11, 12]);
        assert_eq!(both::<Vec<i32>>(&file, "ragged"), [vec![1, 2, 3], vec![], vec![-4]]);
        assert_eq!(both::<[u8; 3]>(&file, "blob"), [[1, 0, 0xfe]]);
        assert_eq!(both::<f32>(&file, "empty"), []);
        assert!(!file.dataset("empty").unwrap().has_value() && file.dataset("blob").unwrap().has_value());
        let fill = file.dataset("unwritten").unwrap().fill_value().unwrap();
        assert_eq!(fill.deserialize::<&str>().unwrap(), ["none"]);
    }
    let complex = open("types/numbers_new.h5").dataset("complex64_be").unwrap();
    assert_eq!(complex.read_as::<Complex64>().unwrap()[2], Complex64::new(3.0, 0.5));
}

#[test]
fn strings_and_names_keep_their_bytes() {
    for file in twins() {
        let bytes = |name| file.dataset(name).unwrap().read_byte_strings(&[]).unwrap();
        assert_eq!(bytes("odd_fixed"), [&b"5 \xb5m"[..], b"a\0b"]);
        assert_eq!(bytes("odd_variable")[0], b"5 \xb5m");
        assert_eq!(bytes("terminated"), [b"a"]);
        assert_eq!(bytes("spaced"), [b"a\0b\t"]);
        let root = file.root().unwrap();
        let attribute = root.attribute("odd_fixed").unwrap().unwrap();
        assert_eq!(attribute.read_byte_strings().unwrap(), bytes("odd_fixed"));
        assert_eq!(attribute.read_strings().unwrap(), ["5 \u{fffd}m", "a\0b"]);

        for (number, path) in [b"latin/\xb5", b"latin/\xb6"].into_iter().enumerate() {
            let Object::Dataset(dataset) = root.get_bytes(path).unwrap() else { panic!() };
            assert_eq!(dataset.read_as::<usize>().unwrap(), [number]);
        }
        assert_eq!(root.get("latin/\u{fffd}").unwrap_err().kind(), ErrorKind::Request);
    }
}

#[test]
fn packed_values_are_native_and_have_no_gaps() {
    let table = open("types/others_new.h5").dataset("aligned").unwrap();
    let mut row = vec![0xff; table.packed_size().unwrap()];
    table.read_packed_into(&[(0..1).into(), (1..2).into()], &mut row, || ControlFlow::Continue(())).unwrap();
    let fields = [
        &[3][..],
        b"text\0",
        &4f64.to_le_bytes(),
        &[0xff; 4],
        &5i32.to_le_bytes(),
        &[0; 6],
        &6u64.to_le_bytes(),
    ];
    assert_eq!(row, fields.concat());
    assert_eq!(open("types/structured_new.h5").dataset("peaks").unwrap().packed_size(), None);
}

#[test]
fn references_lead_to_objects_and_regions() {
    let regions: [(&[u64], Vec<u16>); 5] = [
        (&[2, 3], vec![8, 9, 10, 14, 15, 16]),
        (&[3], vec![23, 1, 14]),
        (&[2, 4], vec![0, 1, 3, 4, 12, 13, 15, 16]),
        (&[6], vec![0, 6, 8, 9, 10, 12]),
        (&[4, 6], (0..24).collect()),
    ];
    for file in twins() {
        let pointers: Vec<ObjectReference> = both(&file, "pointers");
        let objects: Vec<_> =
            pointers[..3].iter().map(|pointer| file.dereference(pointer).unwrap()).collect();
        assert_eq!(Vec::from_iter(objects.iter().map(Object::path)), ["/image", "/group/inner", "/type"]);
        assert_eq!(objects[2].attribute("note").unwrap().unwrap().read_strings().unwrap(), ["on a type"]);
        assert_eq!(file.dereference(&pointers[3]).unwrap_err().kind(), ErrorKind::Request);

        let references: Vec<ObjectReference> = both(&file, "regions");
        for (reference, (shape, values)) in references.iter().zip(&regions) {
            let image = target(&file, reference);
            assert_eq!(image.region_shape(reference).unwrap(), *shape);
            assert_eq!(image.read_region(reference).unwrap().deserialize::<u16>().unwrap(), *values);
        }
        let table = target(&file, &references[5]);
        let rows = table.read_region(&references[5]).unwrap();
        assert_eq!(rows.field("name").unwrap().deserialize::<&str>().unwrap(), ["Cu Kα", ""]);
        assert_eq!(table.read_region(&references[0]).unwrap_err().kind(), ErrorKind::Request);
        assert!(references[6].is_null());
    }
}

#[test]
fn revised_references_reach_regions_attributes_and_other_files() {
    let file = open("types/revised_references.h5");
    let pointers: Vec<ObjectReference> = file.dataset("pointers").unwrap().read_as().unwrap();
    assert_eq!(target(&file, &pointers[0]).path(), "/image");
    let region = target(&file, &pointers[1]).read_region(&pointers[1]).unwrap();
    assert_eq!(region.deserialize::<u16>().unwrap(), [8, 9, 10, 14, 15, 16]);
    assert_eq!(pointers[2].attribute_name().unwrap(), "units");
    let far = target(&file, &pointers[3]);
    assert!(far.path() == "/ragged" && far.file().path().ends_with("structured_new.h5"), "{far:?}");
    assert!(pointers[4].is_null());
}

#[test]
fn a_virtual_table_takes_each_row_from_its_own_heap() {
    let gathered = open("types/gathered.h5").dataset("peaks").unwrap();
    let expected: Vec<Peak> = twins().iter().flat_map(|file| both(file, "peaks")).collect();
    assert_eq!(gathered.read_as::<Peak>().unwrap(), expected);
    let source = &gathered.virtual_sources().unwrap()[1];
    assert_eq!(source.file.to_str(), Some("structured_new.h5"));
    assert_eq!(source.target, Some(vec![1..2, 0..3]));
}

#[test]
fn a_matlab_file_gives_its_cells() {
    let file = open("writers/cells.mat");
    let cells = |dataset: &Dataset| -> Vec<Dataset> {
        dataset.read_as().unwrap().iter().map(|reference| target(&file, reference)).collect()
    };
    let text = |cell: &Dataset| String::from_utf16(&cell.read_as().unwrap()).unwrap();
    let outer = cells(&file.dataset("cells").unwrap());
    assert_eq!(outer[0].read_as::<f64>().unwrap(), [1.5, 2.5, 3.5]);
    assert_eq!(text(&outer[1]), "text");
    let inner = cells(&outer[2]);
    assert_eq!((inner[0].read_as::<i32>().unwrap(), text(&inner[1])), (vec![7], "deep".into()));
    let fields = file.group("settings").unwrap().attribute("MATLAB_fields").unwrap().unwrap();
    let letters: Vec<Vec<char>> = fields.read_as().unwrap();
    assert_eq!(Vec::from_iter(letters.iter().map(String::from_iter)), ["gain", "mode"]);
}

#[test]
fn a_netcdf_file_gives_its_dimensions() {
    let file = open("writers/climate.nc");
    let dimensions = file.dataset("temperature").unwrap().dimensions().unwrap();
    assert_eq!(Vec::from_iter(dimensions.iter().map(|axis| axis.scales[0].path())), ["/time", "/station"]);
    assert_eq!(dimensions[0].scales[0].read_as::<f64>().unwrap(), [0.0, 6.0, 12.0]);
    assert_eq!(file.dataset("name").unwrap().read_strings(&[]).unwrap(), ["Säntis", "Jungfraujoch"]);
    let users = dimensions[0].scales[0].attribute("REFERENCE_LIST").unwrap().unwrap();
    let (user, axis) = users.read_as::<(ObjectReference, u32)>().unwrap().remove(0);
    assert_eq!((target(&file, &user).path(), axis), ("/temperature", 0));
}

#[test]
fn a_pandas_table_gives_its_rows() {
    let table = open("writers/runs.h5").dataset("runs/table").unwrap();
    let rows: Vec<(i64, String, f64, bool)> = table.read_as().unwrap();
    assert_eq!(
        rows,
        [(0, "Si".into(), 0.5, true), (1, "LaB6".into(), 1.0, false), (2, "CeO2".into(), 2.0, true)]
    );
}
