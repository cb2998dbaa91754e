//! Random graphs, compiled and compared with naive loops. Elements are small whole numbers, so that sums are exact in
//! any order and results must be equal.

mod array;
mod graphs;
mod lab;
mod plans;
mod products;
