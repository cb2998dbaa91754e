//! Tokens in, logits out, with a cache of the tokens so far.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use smallvec::SmallVec;
use vitric::{ElementType, Model, Options, Profile, Session, State, Tensor, Value};

use crate::folder::Folder;
use crate::ports::{Input, Ports, Role};
use crate::{Error, Result};

/// A longer prompt goes in pieces, which bounds the memory for its attention and its logits.
const LONGEST_PIECE: usize = 128;

pub struct Decoder {
    pub session: Session,
    /// Of the latest run, if the options ask for one.
    pub profile: Option<Profile>,
    ports: Ports,
    state: State<'static>,
    /// Those that the state has seen.
    tokens: Vec<u32>,
    /// The elements of each input, in words, which align any of them.
    inputs: Vec<Vec<u64>>,
    logits: Vec<f32>,
}

fn empty_state(model: &Model, ports: &Ports) -> Result<State<'static>> {
    let mut state = State::new(model);
    for memory in &ports.memories {
        let zeros = vec![0; memory.shape.iter().product::<usize>() * memory.element.size()];
        state.carry(&memory.input, &memory.output, &Tensor::from_bytes(memory.element, &memory.shape, &zeros)?)?;
    }
    state.hold(&ports.logits)?;
    Ok(state)
}

impl Decoder {
    pub fn open(folder: &Folder, options: &Options) -> Result<Self> {
        let model = Model::open(&folder.model_file)?;
        let ports = Ports::new(&model, folder)?;
        Ok(Self {
            state: empty_state(&model, &ports)?,
            session: Session::new(model, &options.clone().symbolic(true))?,
            profile: None,
            inputs: vec![Vec::new(); ports.inputs.len()],
            ports,
            tokens: Vec::new(),
            logits: Vec::new(),
        })
    }

    /// The logits of the token that follows these. What they share with the last call's is not worked out again.
    pub fn predict(&mut self, tokens: &[u32], mut stop: impl FnMut() -> bool) -> Result<&mut [f32]> {
        let shared = self.tokens.iter().zip(&tokens[..tokens.len() - 1]).take_while(|(a, b)| a == b).count();
        self.forget_from(shared)?;
        let longest = if self.ports.memories.is_empty() { usize::MAX } else { LONGEST_PIECE };
        for piece in tokens[self.tokens.len()..].chunks(longest) {
            self.run(piece, &mut stop)?;
        }
        self.read_logits()
    }

    pub fn forget_from(&mut self, length: usize) -> Result<()> {
        if length == self.tokens.len() {
            return Ok(());
        }
        // A recurrent state cannot go back, and nor can a cache that has dropped its oldest tokens.
        let state = &self.state;
        let has_all = |axis: usize, output| state.shape(output).is_ok_and(|shape| shape[axis] == self.tokens.len());
        if !self.ports.memories.iter().all(|it| it.tokens.is_some_and(|axis| has_all(axis, &it.output))) {
            return self.reset();
        }
        for memory in &self.ports.memories {
            memory.tokens.iter().try_for_each(|&axis| self.state.truncate(&memory.output, axis, length))?;
        }
        self.tokens.truncate(length);
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.state = empty_state(self.session.model(), &self.ports)?;
        self.tokens.clear();
        Ok(())
    }

    fn run(&mut self, piece: &[u32], stop: impl FnMut() -> bool) -> Result<()> {
        let past = self.tokens.len();
        let feeds =
            self.ports.inputs.iter().zip(&mut self.inputs).map(|(input, words)| feed(input, piece, past, words));
        let feeds: SmallVec<[(&str, Value<'_>); 8]> = feeds.collect::<Result<_>>()?;
        let outcome = self.session.run_with(&mut self.state, &feeds, stop);
        drop(feeds);
        if outcome.is_err() && self.ports.memories.iter().any(|memory| memory.tokens.is_none()) {
            self.reset()?;
        }
        self.profile = outcome?.profile().cloned();
        if !self.ports.memories.is_empty() {
            self.tokens.extend(piece);
        }
        Ok(())
    }

    fn read_logits(&mut self) -> Result<&mut [f32]> {
        let all = self.state.tensor(&self.ports.logits)?;
        let (count, bytes) = (all.shape().last().copied().unwrap_or(0), all.as_bytes());
        let Some(start) = bytes.len().checked_sub(count * all.element_type().size()).filter(|_| count > 0) else {
            return Err(Error::model(format!("the model gives no logits, but {all}")));
        };
        self.logits.resize(count, 0.0);
        let halves = || bytemuck::cast_slice::<u8, u16>(&bytes[start..]);
        match all.element_type() {
            ElementType::F32 => self.logits.copy_from_slice(bytemuck::cast_slice(&bytes[start..])),
            ElementType::F16 => halves().reinterpret_cast::<f16>().convert_to_f32_slice(&mut self.logits),
            ElementType::BF16 => halves().reinterpret_cast::<bf16>().convert_to_f32_slice(&mut self.logits),
            other => return Err(Error::model(format!("the model's logits are {other}, not floats of 16 or 32 bits"))),
        }
        Ok(&mut self.logits)
    }
}

fn feed<'a>(input: &'a Input, piece: &[u32], past: usize, words: &'a mut Vec<u64>) -> Result<(&'a str, Value<'a>)> {
    let (count, element): (usize, &dyn Fn(usize) -> usize) = match input.role {
        Role::Tokens => (piece.len(), &|at| piece[at] as usize),
        Role::Mask => (past + piece.len(), &|_| 1),
        Role::Positions => (piece.len(), &|at| past + at),
        Role::HasPast => (1, &|_| usize::from(past > 0)),
        Role::LogitsWanted => (1, &|_| 1),
    };
    let size = input.element.size();
    words.resize(count, 0);
    let bytes = &mut bytemuck::cast_slice_mut::<u64, u8>(words)[..count * size];
    for (at, place) in bytes.chunks_exact_mut(size).enumerate() {
        match input.element {
            ElementType::F32 => place.copy_from_slice(&(element(at) as f32).to_le_bytes()),
            _ => place.copy_from_slice(&(element(at) as u64).to_le_bytes()[..size]),
        }
    }
    let shape = &[1, count][2_usize.saturating_sub(input.rank)..];
    Ok((&input.name, Tensor::from_bytes(input.element, shape, bytes)?.into()))
}
