use super::*;
use crate::datatype::{Constructor, Datatype};

/// The end-to-end tests cover the real wide formats.
const WIDE: WideFloats = WideFloats {
    extended: FloatKernels::of::<i128>(),
    quad: FloatKernels::of::<i128>(),
};

fn bytes<N: Number>(values: &[N]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * N::SIZE];
    for (value, place) in values.iter().zip(bytes.chunks_mut(N::SIZE)) {
        value.store(place);
    }
    bytes
}

/// Reduces at an odd address.
fn reduce(operator: Operator, name: Predefined, left: &[u8], right: &[u8]) -> Vec<u8> {
    let reducer = operator.bind(name.datatype().layout(), &WIDE).unwrap();
    let mut output = [&[0], right].concat();
    (reducer.combine)(&[&[0], left].concat()[1..], &mut output[1..]);
    output.split_off(1)
}

#[test]
fn integer_operators_follow_c() {
    let (left, right) = (bytes(&[6, -1, 0, i32::MAX]), bytes(&[3, 0, 0, 1]));
    for (operator, expected) in [
        (Operator::Sum, [9, -1, 0, i32::MIN]),
        (Operator::Product, [18, 0, 0, i32::MAX]),
        (Operator::Min, [3, -1, 0, 1]),
        (Operator::Max, [6, 0, 0, i32::MAX]),
        (Operator::BitAnd, [2, 0, 0, 1]),
        (Operator::BitOr, [7, -1, 0, i32::MAX]),
        (Operator::BitXor, [5, -1, 0, i32::MAX - 1]),
        (Operator::And, [1, 0, 0, 1]),
        (Operator::Or, [1, 1, 0, 1]),
        (Operator::Xor, [0, 1, 0, 0]),
        (Operator::Replace, [6, -1, 0, i32::MAX]),
        (Operator::NoOp, [3, 0, 0, 1]),
    ] {
        let result = reduce(operator, Predefined::Int, &left, &right);
        assert_eq!(result, bytes(&expected), "{operator:?}");
    }
    let unsigned = reduce(Operator::Max, Predefined::UnsignedInt, &left, &right);
    assert_eq!(unsigned, left);
}

#[test]
fn complex_numbers_multiply() {
    let (left, right) = (bytes(&[1.0, 2.0]), bytes(&[3.0, 4.0]));
    let product = reduce(Operator::Product, Predefined::DoubleComplex, &left, &right);
    assert_eq!(product, bytes(&[-5.0, 10.0]));
}

#[test]
fn a_nan_wins_from_either_side() {
    let (left, right) = (bytes(&[f64::NAN, 1.0]), bytes(&[1.0, f64::NAN]));
    for operator in [Operator::Min, Operator::Max] {
        let result = reduce(operator, Predefined::Double, &left, &right);
        assert_eq!(result, bytes(&[f64::NAN; 2]));
    }
}

#[test]
fn ties_go_to_the_lower_index() {
    let pairs = |pairs: [(i16, i32); 3]| -> Vec<u8> {
        let packed = pairs.map(|(value, index)| [bytes(&[value]), bytes(&[index])].concat());
        packed.concat()
    };
    let (left, right) = (
        pairs([(5, 1), (5, 9), (-2, 7)]),
        pairs([(5, 4), (5, 4), (3, 0)]),
    );
    let reduce = |operator| reduce(operator, Predefined::ShortInt, &left, &right);
    assert_eq!(reduce(Operator::MinLoc), pairs([(5, 1), (5, 4), (-2, 7)]));
    assert_eq!(reduce(Operator::MaxLoc), pairs([(5, 1), (5, 4), (3, 0)]));
}

#[test]
fn undefined_combinations_are_refused_by_name() {
    for (operator, name) in [
        (Operator::Sum, Predefined::Byte),
        (Operator::Sum, Predefined::Bool),
        (Operator::Max, Predefined::Complex),
        (Operator::BitAnd, Predefined::Double),
        (Operator::MinLoc, Predefined::Int),
    ] {
        let error = operator
            .bind(name.datatype().layout(), &WIDE)
            .err()
            .unwrap();
        assert_eq!(error.class, ErrorClass::Op);
        assert!(error.cause.contains(operator.name()) && error.cause.contains(name.name()));
    }
}

#[test]
fn derived_types_must_be_of_one_predefined_type() {
    let sum_is_defined = |fields: [Predefined; 2]| {
        let constructor = Constructor::Struct {
            lengths: vec![1, 2],
            displacements: vec![0, 16],
        };
        let fields = fields.map(|field| field.datatype().clone());
        let datatype = Datatype::new(constructor, fields.to_vec(), false).unwrap();
        Operator::Sum.bind(datatype.layout(), &WIDE).is_ok()
    };
    assert!(sum_is_defined([Predefined::Int, Predefined::Int]));
    assert!(!sum_is_defined([Predefined::Int, Predefined::Float]));
    assert!(!sum_is_defined([Predefined::TwoInt, Predefined::TwoInt]));
}
