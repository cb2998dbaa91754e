//! Chooses a token by its logits.

use fastrand::Rng;
use vitric::ErrorKind;

use crate::folder::Folder;
use crate::{Error, Result, Sampling};

pub struct Sampler {
    temperature: f64,
    top_k: usize,
    top_p: f64,
    /// What the logit of a token that has occurred is divided by.
    penalty: f32,
    rng: Rng,
    /// The tokens in the draw, each with its logit and then with its weight.
    candidates: Vec<(f64, u32)>,
    has_occurred: Vec<bool>,
}

impl Sampler {
    pub fn new(wanted: &Sampling, folder: &Folder) -> Result<Self> {
        let advised = |name| folder.advice(name).as_f64();
        let draws = folder.advice("do_sample") == true || wanted.top_k.is_some() || wanted.top_p.is_some();
        let temperature = wanted.temperature.unwrap_or(if draws { advised("temperature").unwrap_or(1.0) } else { 0.0 });
        let top_k = wanted.top_k.or(advised("top_k").map(|it| it as usize)).unwrap_or(0);
        let top_p = wanted.top_p.or(advised("top_p")).unwrap_or(1.0);
        let penalty = advised("repetition_penalty").filter(|&it| it > 0.0).unwrap_or(1.0) as f32;
        Ok(Self { penalty, ..Self::with(temperature, top_k, top_p, wanted.seed)? })
    }

    fn with(temperature: f64, top_k: usize, top_p: f64, seed: Option<u64>) -> Result<Self> {
        let wrong = |message: String| Err(Error::new(ErrorKind::Options, message));
        if !(0.0..f64::INFINITY).contains(&temperature) {
            return wrong(format!("the temperature must be 0 or more, but it is {temperature}"));
        }
        if !(0.0..=1.0).contains(&top_p) {
            return wrong(format!("top-p must lie between 0 and 1, but it is {top_p}"));
        }
        let (rng, top_k) = (seed.map_or_else(Rng::new, Rng::with_seed), if top_k == 0 { usize::MAX } else { top_k });
        Ok(Self { temperature, top_k, top_p, penalty: 1.0, rng, candidates: Vec::new(), has_occurred: Vec::new() })
    }

    pub fn choose(&mut self, logits: &mut [f32], so_far: &[u32]) -> Result<u32> {
        self.discourage(logits, so_far);
        let (likeliest, best) = likeliest(logits)?;
        if self.temperature == 0.0 {
            return Ok(likeliest);
        }
        let (candidates, falling) =
            (&mut self.candidates, |a: &(f64, u32), b: &(f64, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        candidates.clear();
        candidates.extend(logits.iter().map(|&it| f64::from(it)).zip(0..));
        if self.top_k < candidates.len() {
            candidates.select_nth_unstable_by(self.top_k, falling);
            candidates.truncate(self.top_k);
        }
        candidates.iter_mut().for_each(|(it, _)| *it = ((*it - f64::from(best)) / self.temperature).exp());
        let mut total: f64 = candidates.iter().map(|it| it.0).sum();
        if self.top_p < 1.0 {
            // Tokens below this weight cannot together make up what is to be left out, so they need no sorting.
            let (wanted, least) = (self.top_p * total, (1.0 - self.top_p) * total / candidates.len() as f64);
            candidates.retain(|it| it.0 >= least.min(1.0));
            candidates.sort_unstable_by(falling);
            candidates.truncate(1 + reaching(candidates, wanted));
            total = candidates.iter().map(|it| it.0).sum();
        }
        Ok(candidates[reaching(candidates, (1.0 - self.rng.f64()) * total)].1)
    }

    fn discourage(&mut self, logits: &mut [f32], so_far: &[u32]) {
        if self.penalty == 1.0 {
            return;
        }
        self.has_occurred.clear();
        self.has_occurred.resize(logits.len(), false);
        for &token in so_far {
            if self.has_occurred.get_mut(token as usize).is_some_and(|it| !std::mem::replace(it, true)) {
                let logit = &mut logits[token as usize];
                *logit = if *logit > 0.0 { *logit / self.penalty } else { *logit * self.penalty };
            }
        }
    }
}

/// The first token with the greatest logit, and that logit.
pub fn likeliest(logits: &[f32]) -> Result<(u32, f32)> {
    // The order of `total_cmp`, in integers, so that the search is vectorised. It is its own inverse.
    let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let keys = || logits.iter().map(|it| ordered(it.to_bits() as i32));
    let (least, greatest) =
        keys().fold((i32::MAX, i32::MIN), |(least, greatest), it| (least.min(it), greatest.max(it)));
    let [worst, best] = [least, greatest].map(|key| f32::from_bits(ordered(key) as u32));
    match keys().position(|key| key == greatest) {
        Some(token) if best.is_finite() && !worst.is_nan() => Ok((token as u32, best)),
        _ => Err(Error::new(ErrorKind::Run, "the model's logits are not finite numbers")),
    }
}

/// The first candidate with which the weights add up to `sum`, or else the last.
fn reaching(candidates: &[(f64, u32)], sum: f64) -> usize {
    let mut so_far = 0.0;
    let reaches = |&(weight, _): &(f64, u32)| {
        so_far += weight;
        so_far >= sum
    };
    candidates.iter().position(reaches).unwrap_or(candidates.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROBABILITIES: [f64; 5] = [0.1, 0.4, 0.0, 0.3, 0.2];

    fn shares(temperature: f64, top_k: usize, top_p: f64) -> Vec<f64> {
        const DRAWS: usize = 20_000;
        let (mut sampler, mut counts) = (Sampler::with(temperature, top_k, top_p, Some(1)).unwrap(), [0; 5]);
        for _ in 0..DRAWS {
            counts[sampler.choose(&mut PROBABILITIES.map(|it| it.ln() as f32 + 3.0), &[]).unwrap() as usize] += 1;
        }
        counts.map(|count| f64::from(count) / DRAWS as f64).into()
    }

    #[test]
    fn tokens_are_drawn_as_often_as_the_settings_say() {
        for (settings, weights) in [
            ((1.0, 0, 1.0), PROBABILITIES),
            ((0.5, 0, 1.0), PROBABILITIES.map(|it| it * it)),
            ((0.0, 0, 1.0), [0.0, 1.0, 0.0, 0.0, 0.0]),
            ((1.0, 3, 1.0), [0.0, 0.4, 0.0, 0.3, 0.2]),
            ((1.0, 0, 0.6), [0.0, 0.4, 0.0, 0.3, 0.0]),
            ((1.0, 2, 0.5), [0.0, 1.0, 0.0, 0.0, 0.0]),
            ((1.0, 0, 0.0), [0.0, 1.0, 0.0, 0.0, 0.0]),
        ] {
            let (found, total) = (shares(settings.0, settings.1, settings.2), weights.iter().sum::<f64>());
            for (share, weight) in found.iter().zip(weights) {
                let is_near = (share - weight / total).abs() < 0.015 && (weight > 0.0 || *share == 0.0);
                assert!(is_near, "{settings:?} gave {found:?}");
            }
        }
    }

    #[test]
    fn a_token_that_has_occurred_is_penalised_once() {
        let mut sampler = Sampler { penalty: 2.0, ..Sampler::with(0.0, 0, 1.0, None).unwrap() };
        let mut logits = [4.0, -1.0, 3.0];
        assert_eq!(sampler.choose(&mut logits, &[0, 1, 0, 7]).unwrap(), 2);
        assert_eq!(logits, [2.0, -2.0, 3.0]);
    }

    #[test]
    fn logits_that_are_no_numbers_are_refused() {
        assert_eq!(likeliest(&[-3.0, -1.0, f32::NEG_INFINITY, -1.0]).unwrap(), (1, -1.0));
        for wrong in [f32::NAN, -f32::NAN, f32::INFINITY] {
            assert!(likeliest(&[0.0, wrong]).is_err());
        }
    }
}
