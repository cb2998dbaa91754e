//! How tokens are to be chosen.

/// Settings for one generation. What is not set follows the model's own configuration.
///
/// ```
/// let sampling = vitric_chat::Sampling::new().temperature(0.7).top_p(0.9).seed(1);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sampling {
    pub(crate) max_tokens: Option<usize>,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_k: Option<usize>,
    pub(crate) top_p: Option<f64>,
    pub(crate) seed: Option<u64>,
}

impl Sampling {
    /// The model's own settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most tokens to generate. By default, as many as the context holds.
    pub fn max_tokens(self, tokens: usize) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Divides the logits. At 0, the likeliest token is always taken.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Draws only among so many of the likeliest tokens. 0 is no limit.
    pub fn top_k(self, tokens: usize) -> Self {
        Self { top_k: Some(tokens), ..self }
    }

    /// Draws only among the likeliest tokens that together have this probability.
    pub fn top_p(self, probability: f64) -> Self {
        Self { top_p: Some(probability), ..self }
    }

    /// Makes the draws repeatable. By default, each generation has another seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }
}
