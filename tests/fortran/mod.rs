//! Fortran programs.
