//! Maps, which models of the domain `ai.onnx.ml` take and give.

use std::fmt;

use crate::{ElementType, Error, Result, Tensor};

/// One map, or a sequence of maps that share their keys, as `ZipMap` gives.
///
/// ```
/// use vitric::{Map, Tensor};
///
/// let keys = Tensor::from_strings(&[2], &["age", "income"])?;
/// let map = Map::new(keys, Tensor::from_vec(&[2], vec![41.0_f32, 5e4])?)?;
/// assert_eq!(map.to_string(), r#"a map from ["age", "income"] to f32[2] = [41.0, 50000.0]"#);
/// # Ok::<(), vitric::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Map<'a> {
    /// The keys, then the values. Boxed, so that a value is no larger than a tensor.
    pub(crate) parts: Box<[Tensor<'a>; 2]>,
}

impl<'a> Map<'a> {
    /// `keys` is a vector of `i64` or of strings. `values` has an element for each key; for a sequence, a row of those for
    /// each map.
    pub fn new(keys: Tensor<'a>, values: Tensor<'a>) -> Result<Self> {
        let (element, own, theirs) = (keys.element_type(), keys.shape(), values.shape());
        if !matches!((element, own), (ElementType::I64 | ElementType::String, [_])) {
            return Err(Error::value(format!(
                "a map's keys must be a vector of i64 or of strings, not {element}{own:?}"
            )));
        }
        if theirs.len() > 2 || theirs.last() != own.last() {
            return Err(Error::value(format!("a map of {} keys cannot have values of the shape {theirs:?}", own[0])));
        }
        Ok(Self { parts: Box::new([keys, values]) })
    }

    /// A vector of `i64` or of strings.
    pub fn keys(&self) -> &Tensor<'a> {
        &self.parts[0]
    }

    /// Its last axis runs along the keys.
    pub fn values(&self) -> &Tensor<'a> {
        &self.parts[1]
    }

    /// Whether it is a sequence of maps, so that the values have a row for each.
    pub fn is_sequence(&self) -> bool {
        self.values().shape().len() == 2
    }
}

impl fmt::Display for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEYS_SHOWN: usize = 10;
        let (kind, keys) =
            (if self.is_sequence() { "maps" } else { "a map" }, self.keys().view().list_elements(KEYS_SHOWN));
        write!(f, "{kind} from {keys} to {}", self.values())
    }
}
