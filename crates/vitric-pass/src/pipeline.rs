//! Passes chained into a pipeline, from one level of IR to another.

use std::any::TypeId;

use crate::manager::Manager;
use crate::order::{self, Place};
use crate::{Counters, Ir, Limits, Listed, Lowering, Observer, OrderError, Pass};

type Stages<'a, From, To> = Box<dyn Fn(From, &mut Manager<'_>) -> To + Sync + 'a>;

/// A chain of passes that takes a `From` to a `To`. [`Pipeline::build`] checks its order and makes it runnable.
#[must_use]
pub struct Pipeline<'a, From, To = From> {
    places: Vec<Place>,
    stages: Stages<'a, From, To>,
}

/// A pipeline whose order has been checked.
pub struct CheckedPipeline<'a, From, To> {
    stages: Stages<'a, From, To>,
    passes: Vec<Listed>,
    limits: Limits,
}

impl<'a, T: 'a> Pipeline<'a, T> {
    pub fn new() -> Self {
        Self { places: Vec::new(), stages: Box::new(|ir, _| ir) }
    }
}

impl<'a, T: Ir + 'a> Pipeline<'a, T> {
    /// One that first shows and verifies its input, as the result of `maker`.
    pub fn starting_from(maker: &'static str) -> Self {
        Self::new().then([], move |ir, manager| {
            manager.arrive(maker, &ir);
            ir
        })
    }
}

impl<'a, T: 'a> Default for Pipeline<'a, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, From: 'a, To: Ir + 'a> Pipeline<'a, From, To> {
    pub fn pass(self, pass: Pass<'a, To>) -> Self {
        self.then([place(&pass)], move |mut ir, manager| {
            manager.rewrite(&pass, &mut ir);
            ir
        })
    }

    /// Runs each pass once.
    pub fn passes(self, passes: Vec<Pass<'a, To>>) -> Self {
        passes.into_iter().fold(self, Self::pass)
    }

    /// Repeats the passes until none of them changes anything.
    pub fn fixed_point(self, passes: Vec<Pass<'a, To>>) -> Self {
        // In the second round a pass also follows those listed after it.
        let two_rounds: Vec<Place> = passes.iter().chain(&passes).map(place).collect();
        self.then(two_rounds, move |mut ir, manager| {
            manager.settle(&passes, &mut ir);
            ir
        })
    }
}

impl<'a, From: 'a, To: 'a> Pipeline<'a, From, To> {
    pub fn lower<Next: Ir + 'a>(self, lowering: Lowering<'a, To, Next>) -> Pipeline<'a, From, Next> {
        let (required, level) = (lowering.plain.is_none(), TypeId::of::<Next>());
        let place = Place { name: lowering.name, after: lowering.after, undoes: &[], required, level };
        self.then([place], move |ir, manager| manager.lower(&lowering, ir))
    }

    /// Does work that may fail, which a pass cannot, and then goes on with `rest`.
    pub fn and_then<Middle: 'a, Next: 'a, E: 'a>(
        self,
        name: &'static str,
        work: impl Fn(To, &mut Counters) -> Result<Middle, E> + Sync + 'a,
        rest: Pipeline<'a, Middle, Next>,
    ) -> Pipeline<'a, From, Result<Next, E>> {
        let Pipeline { places, stages } = rest;
        self.then(places, move |ir, manager| Ok(stages(manager.timed(name, |counters| work(ir, counters))?, manager)))
    }

    /// Takes the IR apart with `split`, sends each part through `each`, and hands the results, in order, to `join`.
    ///
    /// `map` applies a function to all parts, on whatever threads it likes, as in `|parts, f| pool.map(parts, f)`.
    /// A run with an observer or a step limit goes without it, so that snapshots and steps come in the same order every time.
    pub fn each_part<Rest, Part: 'a, Done: 'a, Next>(
        self,
        split: impl Fn(To) -> (Rest, Vec<Part>) + Sync + 'a,
        each: Pipeline<'a, Part, Done>,
        join: impl Fn(Rest, Vec<Done>) -> Next + Sync + 'a,
        map: impl Fn(Vec<Part>, &(dyn Fn(Part) -> (Done, Counters) + Sync)) -> Vec<(Done, Counters)> + Sync + 'a,
    ) -> Pipeline<'a, From, Next>
    where
        Next: 'a,
    {
        let Pipeline { places, stages } = each;
        self.then(places, move |ir, manager| {
            let (rest, parts) = split(ir);
            manager.seen = None;
            if manager.observer.is_some() || manager.steps_left.is_some() {
                let alone = |part| {
                    let done = stages(part, manager);
                    manager.seen = None;
                    done
                };
                return join(rest, parts.into_iter().map(alone).collect());
            }
            let (passes, limits) = (manager.passes, manager.limits);
            let results = map(parts, &|part| {
                let mut counters = Counters::default();
                (stages(part, &mut Manager::new(&mut counters, None, passes, limits)), counters)
            });
            results.iter().for_each(|(_, counters)| manager.counters.merge(counters));
            join(rest, results.into_iter().map(|(done, _)| done).collect())
        })
    }

    /// Refuses an order in which a pass lacks something that it needs.
    pub fn build(self) -> Result<CheckedPipeline<'a, From, To>, OrderError> {
        order::check(&self.places)?;
        Ok(CheckedPipeline { stages: self.stages, passes: order::list(&self.places), limits: Limits::default() })
    }

    fn then<Next: 'a>(
        self,
        added: impl IntoIterator<Item = Place>,
        stage: impl Fn(To, &mut Manager<'_>) -> Next + Sync + 'a,
    ) -> Pipeline<'a, From, Next> {
        let Self { mut places, stages } = self;
        places.extend(added);
        Pipeline { places, stages: Box::new(move |ir, manager| stage(stages(ir, manager), manager)) }
    }
}

impl<From, To> CheckedPipeline<'_, From, To> {
    pub fn passes(&self) -> &[Listed] {
        &self.passes
    }

    /// The disabled passes must have been checked, against this schedule or a fuller one.
    pub fn limited(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub fn run(&self, ir: From, counters: &mut Counters, observer: Option<&Observer<'_>>) -> To {
        let observer = observer.map(|observer| observer as _);
        (self.stages)(ir, &mut Manager::new(counters, observer, &self.passes, &self.limits))
    }
}

fn place<T: Ir>(&Pass { name, after, undoes, required, .. }: &Pass<'_, T>) -> Place {
    Place { name, after, undoes, required, level: TypeId::of::<T>() }
}

/// A `map` for [`Pipeline::each_part`] that stays on this thread.
pub fn in_turn<Part, Done>(parts: Vec<Part>, f: &(dyn Fn(Part) -> Done + Sync)) -> Vec<Done> {
    parts.into_iter().map(f).collect()
}
