mod model;

use super::flat::FlatLayout;
use super::*;
use crate::ErrorClass;

fn derive(constructor: Constructor, old: &Datatype) -> Datatype {
    Datatype::new(constructor, vec![old.clone()], false).unwrap()
}

fn vector(count: i64, length: i64, stride: i64) -> Constructor {
    let unit = Unit::Extents;
    Constructor::Vector {
        count,
        length,
        stride,
        unit,
    }
}

fn structure(fields: &[(&Datatype, i64)]) -> Datatype {
    let constructor = Constructor::Struct {
        lengths: vec![1; fields.len()],
        displacements: fields.iter().map(|field| field.1).collect(),
    };
    let types = fields.iter().map(|field| field.0.clone()).collect();
    Datatype::new(constructor, types, false).unwrap()
}

#[test]
fn a_column_of_any_length_is_one_strip() {
    let column = derive(vector(1 << 40, 1, 100), Predefined::Double.datatype());
    let strips: Vec<_> = column.layout().strips(0..u64::MAX).collect();
    let expected = Strip {
        offset: 0,
        length: 8,
        count: 1 << 40,
        stride: 800,
    };
    assert_eq!(strips, [expected]);
    assert_eq!(column.elements_in(1 << 42), Some(1 << 39));
}

#[test]
fn a_type_too_large_for_memory_is_refused() {
    let large = derive(vector(1 << 40, 1, 1), Predefined::Double.datatype());
    let error = Datatype::new(vector(1 << 40, 1, 1), vec![large.clone()], true).unwrap_err();
    assert_eq!(error.class, ErrorClass::Count);
    assert!(large.layout_of(u64::MAX).is_err());
}

#[test]
fn nesting_needs_no_stack() {
    const DEPTH: u64 = 50_000;
    let byte = Predefined::Byte.datatype();
    let mut datatype = Predefined::Short.datatype().clone();
    for level in 1..=DEPTH {
        datatype = structure(&[(&datatype, 0), (byte, 4 * level as i64)]);
    }
    let layout = Layout::try_from(FlatLayout::from(datatype.layout().clone())).unwrap();
    assert_eq!(layout.blocks(0..u64::MAX).count() as u64, DEPTH + 1);
    assert_eq!(datatype.elements_in(3), Some(2));
    assert_eq!(datatype.in_file(|_| Ok(1)).unwrap().size(), DEPTH + 1);
}

#[test]
fn shared_parts_are_not_expanded() {
    let mut datatype = Predefined::ShortInt.datatype().clone();
    for level in 4..50 {
        datatype = structure(&[(&datatype, 0), (&datatype, 1 << level)]);
    }
    let layout = Layout::try_from(FlatLayout::from(datatype.layout().clone())).unwrap();
    assert_eq!(layout.size(), 6 << 46);
    let last: Vec<_> = layout.blocks(layout.size() - 4..u64::MAX).collect();
    assert_eq!(last, [(layout.span().end - 4, 4)]);
}

#[test]
fn large_count_constructors_report_large_counts() {
    let constructor = Constructor::Vector {
        count: 2,
        length: 3,
        stride: 40,
        unit: Unit::Bytes,
    };
    let contents = |large| {
        let old = vec![Predefined::Int.datatype().clone()];
        let contents = Datatype::new(constructor.clone(), old, large)
            .unwrap()
            .contents();
        [
            contents.integers.iter().map(|it| it.1).collect(),
            contents.addresses,
            contents.large_counts,
        ]
    };
    assert_eq!(contents(false), [vec![2, 3], vec![40], vec![]]);
    assert_eq!(contents(true), [vec![], vec![], vec![2, 3, 40]]);
}

#[test]
fn external32_is_big_endian_with_fixed_sizes() {
    use Predefined::{FloatComplex, Long};
    let datatype = structure(&[(Long.datatype(), 0), (FloatComplex.datatype(), 8)]);
    let packed = [
        &(-2i64).to_ne_bytes()[..],
        &1f32.to_ne_bytes(),
        &2f32.to_ne_bytes(),
    ]
    .concat();
    let external = external32::encode(datatype.layout(), &packed).unwrap();
    assert_eq!(
        external,
        [0xff, 0xff, 0xff, 0xfe, 0x3f, 0x80, 0, 0, 0x40, 0, 0, 0]
    );
    assert_eq!(datatype.layout().external_size(), 12);
    assert_eq!(
        external32::decode(datatype.layout(), &external).unwrap(),
        packed
    );
    assert_eq!(
        external32::decode(datatype.layout(), &external[..9]).unwrap(),
        packed[..8]
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn long_double_travels_as_quadruple_precision() {
    let layout = Predefined::LongDouble.datatype().layout();
    let minus_three = (0xc000_c000_0000_0000_0000u128).to_le_bytes();
    let external = external32::encode(layout, &minus_three).unwrap();
    assert_eq!(external, (0xc000_8000u128 << 96).to_be_bytes());
    assert_eq!(external32::decode(layout, &external).unwrap(), minus_three);
    let just_below_two = ((0x4000u128 << 112) - 1).to_be_bytes();
    let two = (0x4000_8000_0000_0000_0000u128).to_le_bytes();
    assert_eq!(external32::decode(layout, &just_below_two).unwrap(), two);
}

#[test]
fn only_displacements_in_extents_scale_in_a_file() {
    let long = Predefined::Long.datatype();
    let extent = |datatype: Datatype| {
        let in_file = datatype.in_file(|it| Ok(it.layout().external_size()));
        in_file.unwrap().extent()
    };
    assert_eq!(extent(derive(vector(2, 1, 3), long)), 16);
    assert_eq!(extent(structure(&[(long, 0), (long, 24)])), 28);
}

#[test]
fn a_view_tiles_the_file() {
    let int = Predefined::Int.datatype();
    // Each tile of 20 bytes shows 0..8 and 12..20.
    let view = View::new(100, int, derive(vector(2, 2, 3), int), true).unwrap();
    let mut ranges = Vec::new();
    let collect = |range| {
        ranges.push(range);
        Ok(true)
    };
    view.for_each_range(4..28, collect).unwrap();
    assert_eq!(ranges, [104..108, 112..128, 132..136]);
    assert_eq!(view.byte_offset(6).unwrap(), 132);
    let ends = [0, 100, 101, 110, 133].map(|size| view.end_of(size).unwrap());
    assert_eq!(ends, [0, 0, 1, 2, 7]);
}

#[test]
fn only_a_read_only_view_may_overlap_and_none_may_go_back() {
    let int = Predefined::Int.datatype();
    let allowed = |second, writable| {
        let filetype = structure(&[(int, 8), (int, second)]);
        View::new(0, int, filetype, writable).is_ok()
    };
    assert!(allowed(12, true) && allowed(8, false));
    assert!(!allowed(8, true) && !allowed(4, false));
}
