//! Datatypes and operators.
