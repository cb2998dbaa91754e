//! Why a model is slow: a short list, by the time at stake, each with what its user can do.

use std::collections::BTreeMap;

use vitric_compile::{Effort, Settings};
use vitric_report::page::{Json, json};
use vitric_report::units::duration;

use super::limits::Resource;
use super::sizes::Recompilation;
use super::steps::Step;
use super::timing::Spread;

const MOST_FINDINGS: usize = 6;
/// Of a run's time.
const LEAST_AT_STAKE: f64 = 0.015;
/// Shares of a step's limit.
const FAR: f64 = 0.6;
const NEAR: f64 = 0.8;
/// Below this many seconds, a step's launch and its probes weigh as much as its work.
const BRIEF: f64 = 1e-6;
/// From here on, more threads would repay their launch.
const WORTH_SHARING: f64 = 20e-6;

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: &'static str,
    /// The most that a remedy could save.
    pub seconds: f64,
    pub summary: String,
    pub advice: &'static str,
    /// The slowest first, each with the name of its lead.
    pub steps: Vec<(usize, String)>,
}

/// Steps with the same cause make one finding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause<'a> {
    Brief,
    Relayout,
    Pack,
    Transfer,
    Winograd,
    Trees,
    Text,
    /// By the lead's operator, here and below.
    Copy {
        operator: &'a str,
        of_input: bool,
    },
    Scalar {
        operator: &'a str,
        reason: &'static str,
    },
    IdleThreads {
        operator: &'a str,
    },
    Far {
        operator: &'a str,
        resource: Resource,
        is_product: bool,
    },
    WeightsFromMemory,
}

pub struct Evidence<'a> {
    pub steps: &'a [Step],
    pub total: Spread,
    pub settings: &'a Settings,
    pub threads: usize,
    pub with_fixed_sizes: Option<Spread>,
    pub recompilations: &'a [Recompilation],
}

impl<'a> Evidence<'a> {
    pub fn findings(&self) -> Vec<Finding> {
        let mut groups: BTreeMap<Cause<'_>, (f64, Vec<usize>)> = BTreeMap::new();
        for (number, step) in self.steps.iter().enumerate().filter(|(_, step)| step.trips > 0.0) {
            if let Some((cause, share)) = self.cause(step) {
                let (seconds, steps) = groups.entry(cause).or_default();
                *seconds += share * step.time.typical;
                steps.push(number);
            }
        }
        groups.retain(|_, (seconds, _)| *seconds > LEAST_AT_STAKE * self.total.typical);
        let mut all =
            Vec::from_iter(groups.into_iter().map(|(cause, (seconds, steps))| self.finding(cause, seconds, steps)));
        all.extend(self.recompilations.iter().map(recompilation));
        all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        all.truncate(MOST_FINDINGS);
        all.extend(self.with_fixed_sizes.map(|fixed| self.open_sizes(fixed)));
        all.extend(self.at_the_limit());
        all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        all
    }

    /// With the share of the step's time that is at stake.
    fn cause(&self, step: &'a Step) -> Option<(Cause<'a>, f64)> {
        let (operator, each) = (step.name.operation.split('.').nth(1)?, step.time.typical / step.trips);
        let (reached, is_on_device) = (step.reached(), step.device.is_some_and(|it| it.taken));
        let (lost, idle) = (1.0 - reached.unwrap_or(0.0), 1.0 - step.threads as f64 / self.threads as f64);
        let resource = step.limit.map(|it| it.resource);
        Some(match step.label {
            "Upload" | "Download" => (Cause::Transfer, 1.0),
            "Relayout" => (Cause::Relayout, 1.0),
            "Pack" => (Cause::Pack, 1.0),
            _ if step.is_move => (Cause::Copy { operator, of_input: step.reads_input }, 1.0),
            _ if step.is_winograd_transform => (Cause::Winograd, lost),
            _ if each < BRIEF => (Cause::Brief, Some(lost).filter(|&it| it > 1.0 - FAR)?),
            _ if is_on_device => return None,
            "Text" => (Cause::Text, 1.0),
            "Trees" if lost >= idle => (Cause::Trees, lost),
            label if label != "Trees" && !step.vectors.taken && lost > 1.0 - NEAR => {
                (Cause::Scalar { operator, reason: step.vectors.reason }, lost)
            }
            _ if reached? < FAR && lost >= idle => {
                let is_product = matches!(step.label, "Product" | "Conv" | "Blocks");
                (Cause::Far { operator, resource: resource?, is_product }, lost)
            }
            _ if idle > 0.0 && each > WORTH_SHARING => (Cause::IdleThreads { operator }, idle),
            _ if resource? != Resource::Arithmetic && step.work.weight_bytes > step.work.bytes / 2.0 => {
                (Cause::WeightsFromMemory, 1.0 - 1.0 / step.float_weight_bytes? as f64)
            }
            _ => return None,
        })
    }

    fn finding(&self, cause: Cause<'_>, seconds: f64, steps: Vec<usize>) -> Finding {
        let (time, limit) = self.times(&steps);
        let (count, plural) = (steps.len(), steps.len() > 1);
        let named = |operator: &str| {
            let words = [&count.to_string()[..], operator, if plural { "steps" } else { "step" }];
            Vec::from_iter(words.into_iter().filter(|it| !it.is_empty())).join(" ")
        };
        let verb = |many: &'static str, one: &'static str| if plural { many } else { one };
        let (kind, summary) = match cause {
            Cause::Brief => (
                "brief",
                format!(
                    "{} under {} at a time, which is mostly overhead",
                    named("") + verb(" take", " takes"),
                    duration(BRIEF)
                ),
            ),
            Cause::Relayout => {
                ("copy", format!("{} an image to or from channels last", named("") + verb(" convert", " converts")))
            }
            Cause::Pack => (
                "copy",
                format!("{} a product's right side in each run", named("") + verb(" rearrange", " rearranges")),
            ),
            Cause::Transfer => ("copy", format!("{} data to or from the GPU", named("") + verb(" move", " moves"))),
            Cause::Winograd => (
                "far",
                format!("Winograd's transforms reach {:.0}% of their limits, in {}", 100.0 * limit / time, named("")),
            ),
            Cause::Trees => {
                let (steps, share) = (named("") + verb(" walk", " walks"), 100.0 * limit / time);
                ("trees", format!("{steps} trees at {share:.0}% of the speed that their mean depth allows"))
            }
            Cause::Text => ("text", format!("{} on strings, with one thread", named("") + verb(" work", " works"))),
            Cause::Copy { operator, .. } => {
                ("copy", format!("{} only {} data", named(operator), verb("copy", "copies")))
            }
            Cause::Scalar { operator, reason } => {
                ("scalar", format!("{} not vectorised: {reason}", named(operator) + verb(" are", " is")))
            }
            Cause::IdleThreads { operator } => {
                let used = self.steps[steps[0]].threads;
                ("threads", format!("{} {used} of {} threads", named(operator) + verb(" use", " uses"), self.threads))
            }
            Cause::Far { operator, resource, .. } => {
                let (steps, share) = (named(operator) + verb(" reach", " reaches"), 100.0 * limit / time);
                ("far", format!("{steps} {share:.0}% of the {} limit", resource.name()))
            }
            Cause::WeightsFromMemory => {
                ("weights", format!("{} for float weights to be read", named("") + verb(" wait", " waits")))
            }
        };
        let is_unoptimised = self.settings.effort == Effort::O0 && cause != Cause::WeightsFromMemory;
        let advice =
            if is_unoptimised { "Leave out -O0, which turns fusion and most other passes off." } else { advice(cause) };
        Finding { kind, seconds, summary, advice, steps: self.slowest_first(steps) }
    }

    fn open_sizes(&self, fixed: Spread) -> Finding {
        let gain = if fixed.overlaps(self.total) { 0.0 } else { (self.total.typical - fixed.typical).max(0.0) };
        let verdict = if gain > 0.0 { "" } else { ", which is no clear gain" };
        Finding {
            kind: "sizes",
            seconds: gain,
            summary: format!(
                "Some sizes are left open; with them fixed, a run took {}{verdict}",
                duration(fixed.typical)
            ),
            advice: "If the sizes never change, leave out --symbolic. For a compiled file, fix them with --shape.",
            steps: Vec::new(),
        }
    }

    /// Where most of the time goes, if nothing is wrong there.
    fn at_the_limit(&self) -> Option<Finding> {
        let is_near = |step: &Step| {
            step.limit.is_some_and(|it| it.resource == Resource::Arithmetic) && step.reached() >= Some(NEAR)
        };
        let steps = Vec::from_iter((0..self.steps.len()).filter(|&number| is_near(&self.steps[number])));
        let (time, limit) = self.times(&steps);
        let [share, reached] = [time / self.total.typical, limit / time].map(|it| (100.0 * it).min(100.0));
        (time > self.total.typical / 2.0).then(|| Finding {
            kind: "limit",
            seconds: 0.0,
            summary: format!("{share:.0}% of the time is arithmetic, at {reached:.0}% of this machine's limit"),
            advice: "Only less arithmetic or more cores help here: smaller inputs, a smaller model, or 8-bit products, as from --quantize int8.",
            steps: self.slowest_first(steps),
        })
    }

    /// Their own, and at their limits.
    fn times(&self, steps: &[usize]) -> (f64, f64) {
        let each = steps.iter().map(|&it| (self.steps[it].time.typical, self.steps[it].reached().unwrap_or(0.0)));
        each.fold((0.0, 0.0), |(time, limit), (own, reached)| (time + own, limit + own * reached))
    }

    fn slowest_first(&self, mut steps: Vec<usize>) -> Vec<(usize, String)> {
        steps.sort_by(|&a, &b| self.steps[b].time.typical.total_cmp(&self.steps[a].time.typical));
        steps.into_iter().map(|it| (it, self.steps[it].name.nodes.first().cloned().unwrap_or_default())).collect()
    }
}

fn recompilation(Recompilation { call, reason, seconds }: &Recompilation) -> Finding {
    Finding {
        kind: "recompilation",
        seconds: *seconds,
        summary: format!("Call {call} compiled the model again, which a session does once: {reason}"),
        advice: "Keep that size or value the same in all calls. Where only sizes change, --symbolic compiles for all at the first call.",
        steps: Vec::new(),
    }
}

fn advice(cause: Cause<'_>) -> &'static str {
    match cause {
        Cause::Brief => "Put more work into each call, as with a larger batch. A profile overstates steps this short.",
        Cause::Relayout => {
            "Convolutions work with channels last. A model that takes and gives its images so needs no conversion."
        }
        Cause::Pack => {
            "If that side is the same in every call, make it an initializer, and it is packed once. Attention's keys and values cannot be."
        }
        Cause::Winograd => {
            "They are the price of far fewer products. To see whether that pays, add --versus=--no-winograd."
        }
        Cause::Trees => {
            "Walks go side by side and wait for the deepest, and a large forest waits for memory. Train with a lower depth limit, or with fewer trees."
        }
        Cause::Text => "Make several calls at once, or give the model numbers that stand for the strings.",
        Cause::Transfer => {
            "Keep what passes from call to call in a State. A step that stays on the CPU says why; export the model without its operator."
        }
        Cause::Copy { operator, of_input: true } if operator == "Concat" || operator.contains("Scatter") => {
            "If this is a cache that passes from call to call, keep it in a State, or compile with --carry. It is then updated in place."
        }
        Cause::Copy { operator, .. } if ["Conv", "Pool", "Pad"].iter().any(|it| operator.contains(it)) => {
            "An image is given its border here. Only one that a step writes for a single reader gets that for nothing."
        }
        Cause::Copy { .. } => {
            "A view costs nothing where the next step can read through it. An output or a loop's state must be written out: return less, or in the order that it has."
        }
        Cause::Scalar { .. } => {
            "Vectors need a long axis whose elements are independent and side by side. Give it one, as with a batch, or shrink its input first."
        }
        Cause::IdleThreads { .. } => {
            "Threads share rows, and this has too few. Use a larger batch, or fewer threads and several calls at once."
        }
        Cause::Far { is_product: true, .. } => {
            "Register tiles fill poorly with few rows, few channels or short sums. A larger batch helps, as do channels in multiples of 16."
        }
        Cause::Far { .. } => {
            "The usual causes are reads with a stride or by indices, and a short last axis. See its formula, and put the longest axis last."
        }
        Cause::WeightsFromMemory => {
            "Fewer bits are read sooner: try --quantize int8, and see what that costs with `vitric check`. A batch reads them once for all its rows."
        }
    }
}

impl Finding {
    pub fn to_json(&self) -> Json {
        let Self { kind, seconds, summary, advice, steps } = self;
        let steps = Vec::from_iter(steps.iter().map(|it| it.0));
        json!({ "kind": kind, "seconds": seconds, "summary": summary, "advice": advice, "steps": steps })
    }
}
