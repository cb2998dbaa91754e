//! The syntax that the printed forms of graphs and plans share: words, lists, symbols, sizes, types and tensors.

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;

use vitric_pass::Origin;
use vitric_size::{Name, Size, Symbol, Var};
use vitric_text::TextOp;

use crate::{DType, Facts, Literal, Source, Tensor, TensorType, limits};

pub type Parsed<T> = Result<T, String>;

/// A symbol's number sizes a table, and nesting takes stack, so text may ask for only so much.
const MOST_SYMBOLS: u32 = 1 << 16;
const DEEPEST: usize = 100;
const MOST_VARIABLES: usize = 256;
/// A constant that is cut short repeats its printed elements this far. The rest are 0, and take no memory.
const MOST_ELEMENTS_REPEATED: usize = 1 << 12;

/// Where a symbol's range starts unless the text says otherwise.
pub(crate) fn usual_start(source: Source) -> i64 {
    match source {
        Source::InputSize { .. } => 1,
        Source::InputElement { .. } => -Var::LIMIT,
        Source::Room | Source::Computed => 0,
    }
}

/// A place in a text. Each method skips white space first.
pub struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    facts: Facts,
    /// What sizes may mention here, other than symbols.
    pub variables: Vec<Var>,
}

impl<'a> Reader<'a> {
    /// Reads the declarations of symbols, which it returns, and has `body` read all the rest. An error gives its line.
    pub fn read(text: &'a str, body: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<Facts> {
        let mut reader = Reader { rest: text, depth: 0, facts: Facts::default(), variables: Vec::new() };
        let whole = |reader: &mut Self| {
            while reader.eat(";") {
                reader.declaration()?;
            }
            body(reader)?;
            if reader.is_done() { Ok(()) } else { reader.expected("the end") }
        };
        let outcome = whole(&mut reader);
        let line = text[..text.len() - reader.rest.len()].matches('\n').count() + 1;
        outcome.map(|()| reader.facts).map_err(|fault| format!("line {line}: {fault}"))
    }

    fn declaration(&mut self) -> Parsed<()> {
        let symbol = self.symbol_name()?;
        if let Some(hint) = self.optional("near", Self::number)? {
            self.declare_below(symbol.0 + 1);
            self.facts.set_hint(symbol, hint);
            return Ok(());
        }
        if self.eat("in") {
            self.declare_below(symbol.0 + 1);
            return match self.list(Self::number)?[..] {
                [start, end] if -Var::LIMIT <= start && start < end && end <= Var::LIMIT => {
                    self.facts.set_range(symbol, start, end);
                    Ok(())
                }
                _ => Err("a range is a start and a greater end".into()),
            };
        }
        self.expect("is")?;
        let source = match self.word() {
            "room" => Source::Room,
            kind => match (self.number()?, self.after("of input", Self::number)?) {
                (axis, input) if kind == "axis" => Source::InputSize { input, axis },
                (position, input) => Source::InputElement { input, position },
            },
        };
        self.declare_below(symbol.0);
        self.facts.declare(source, usual_start(source), None);
        Ok(())
    }

    pub fn tensor_type(&mut self) -> Parsed<TensorType> {
        let ty = TensorType { dtype: self.named(&DType::ALL)?, shape: self.list(Self::size)? };
        limits::check_shape(&ty.shape, |size| size.known()).map_err(|refusal| refusal.0)?;
        Ok(ty)
    }

    pub fn literal(&mut self, dtype: DType) -> Parsed<Literal> {
        Ok(match dtype {
            DType::Bool => Literal::from_i64(dtype, self.number::<bool>()?.into()),
            _ if dtype.is_float() => Literal::from_f64(dtype, self.number()?),
            _ => Literal::from_i64(dtype, self.number::<i128>()? as i64),
        })
    }

    pub fn tensor(&mut self, ty: &TensorType) -> Parsed<Tensor> {
        let shape = ty.known_shape().ok_or("a constant's sizes are numbers")?;
        if ty.shape.iter().any(|size| size.constant() < 0) {
            return Err("a size is negative".into());
        }
        let items = self.list(|text| if text.eat("..") { Ok(None) } else { text.literal(ty.dtype).map(Some) })?;
        let (printed, count) = (Vec::from_iter(items.iter().flatten().copied()), shape.iter().product());
        let is_cut_short = items.last() == Some(&None) && (1..count).contains(&printed.len());
        if printed.len() != count && !is_cut_short {
            return Err(format!("{ty} has {count} elements, but there are {}", printed.len()));
        }
        let repeated = printed.iter().copied().cycle().take(count.min(MOST_ELEMENTS_REPEATED).max(printed.len()));
        let front = Tensor::from_literals(ty.dtype, shape, repeated);
        let mut data = bytemuck::try_zeroed_vec(count * ty.dtype.bytes()).map_err(|()| format!("{ty} is too large"))?;
        data[..front.data.len()].copy_from_slice(&front.data);
        Ok(Tensor { data: data.into(), ..front })
    }

    /// Empty where none is written.
    pub fn origin(&mut self) -> Parsed<Origin> {
        Ok(self.optional("@", |text| text.list(Self::number::<u32>))?.into_iter().flatten().collect())
    }

    pub fn size(&mut self) -> Parsed<Size> {
        let mut sum = if self.eat("-") { -&self.product()? } else { self.product()? };
        loop {
            sum = match () {
                () if self.eat("+") => sum + self.product()?,
                () if self.eat("-") => sum - self.product()?,
                () => return Ok(sum),
            };
        }
    }

    fn product(&mut self) -> Parsed<Size> {
        let mut product = self.nested(Self::factor)?;
        loop {
            product = match () {
                () if self.eat("*") => product * self.nested(Self::factor)?,
                () if self.eat("/") => product.floor_div(self.nested(Self::factor)?),
                () => return Ok(product),
            };
            let mut variables = 0;
            product.each_var(&mut |_| variables += 1);
            if variables > MOST_VARIABLES {
                return Err(format!("a product has at most {MOST_VARIABLES} variables, once it is multiplied out"));
            }
        }
    }

    fn factor(&mut self) -> Parsed<Size> {
        let size = match () {
            () if self.eat("(") => self.size()?,
            () if self.eat("f32(") => self.size()?.rounded(),
            () if self.eat("min(") => self.size()?.minimum(self.after(",", Self::size)?),
            () if self.eat("max(") => self.size()?.maximum(self.after(",", Self::size)?),
            () if self.sees("s") => return self.symbol().map(|it| self.facts.size(it)),
            () if self.sees("i") => return self.numbered("i").and_then(|it| self.variable(Name::Index(it))),
            () if self.sees("j") => return self.numbered("j").and_then(|it| self.variable(Name::Block(it))),
            () => return self.number::<i64>().map(Size::from),
        };
        self.expect(")").map(|()| size)
    }

    fn variable(&self, name: Name) -> Parsed<Size> {
        let var = self.variables.iter().find(|var| var.name == name).ok_or_else(|| format!("{name} is not defined"))?;
        Ok(var.clone().into())
    }

    pub fn symbol(&mut self) -> Parsed<Symbol> {
        let symbol = self.symbol_name()?;
        self.declare_below(symbol.0 + 1);
        Ok(symbol)
    }

    fn symbol_name(&mut self) -> Parsed<Symbol> {
        match self.numbered("s")? {
            number @ ..MOST_SYMBOLS => Ok(Symbol(number)),
            _ => Err(format!("symbols are numbered below {MOST_SYMBOLS}")),
        }
    }

    fn declare_below(&mut self, end: u32) {
        while self.facts.symbols().len() < end as usize {
            self.facts.declare(Source::Computed, usual_start(Source::Computed), None);
        }
    }

    /// In square brackets.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    /// A list of one item.
    pub fn single<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<T> {
        <[T; 1]>::try_from(self.list(item)?).map(|[only]| only).map_err(|_| "expected a list of one item".into())
    }

    /// Items with commas between them, each of which starts with `prefix`. The first is on this line.
    pub fn separated<T>(&mut self, prefix: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while if items.is_empty() { !self.ends_line() && self.sees(prefix) } else { self.eat(",") } {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn braced<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let inner = self.after("{", |text| text.nested(inner))?;
        self.expect("}").map(|()| inner)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST {
            return Err(format!("this is nested more than {DEEPEST} deep"));
        }
        self.depth += 1;
        inner(self).inspect(|_| self.depth -= 1)
    }

    /// An item that follows `token`.
    pub fn after<T>(&mut self, token: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(token).and_then(|()| item(self))
    }

    /// An item that follows `token`, if that comes next.
    pub fn optional<T>(&mut self, token: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(token).then(|| item(self)).transpose()
    }

    /// A string as `{:?}` writes it.
    pub fn quoted(&mut self) -> Parsed<String> {
        self.expect("\"")?;
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        while let Some(character) = characters.next() {
            if character == '"' {
                self.rest = characters.as_str();
                return Ok(text);
            }
            text.push(if character == '\\' { escaped(&mut characters).ok_or("unknown escape")? } else { character });
        }
        self.expected("a closing quote")
    }

    /// What follows the word `text`.
    pub fn text_op(&mut self) -> Parsed<Arc<TextOp>> {
        TextOp::from_words(&self.list(Self::quoted)?).map(Arc::new)
    }

    /// The one that the next word names.
    pub fn named<T: Copy + Debug>(&mut self, all: &[T]) -> Parsed<T> {
        Self::find(all, self.word())
    }

    /// The one whose variant has this name, in any case.
    pub fn find<T: Copy + Debug>(all: &[T], name: &str) -> Parsed<T> {
        let is_named = |it: &T| format!("{it:?}").eq_ignore_ascii_case(name);
        all.iter().copied().find(is_named).ok_or_else(|| format!("unknown word {name:?}"))
    }

    /// The number of a name such as `s3`.
    pub fn numbered(&mut self, prefix: &str) -> Parsed<u32> {
        self.after(prefix, Self::number)
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        let before = self.rest;
        self.word().parse().or_else(|_| {
            self.rest = before;
            self.expected("a number")
        })
    }

    pub fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|it: char| !it.is_alphanumeric() && !"._-".contains(it)).unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    pub fn sees(&self, token: &str) -> bool {
        self.rest.trim_start().starts_with(token)
    }

    /// Whether a name such as `s3` comes next.
    pub fn sees_numbered(&self, prefix: &str) -> bool {
        self.rest.trim_start().strip_prefix(prefix).is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(token) }
    }

    /// The error is for the line of what was found.
    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        self.rest = self.rest.trim_start();
        let found: String = self.rest.lines().next().unwrap_or_default().chars().take(40).collect();
        Err(format!("expected {what}, found {found:?}"))
    }

    pub fn ends_line(&self) -> bool {
        self.rest.chars().find(|&it| it == '\n' || !it.is_whitespace()).is_none_or(|it| it == '\n')
    }

    pub fn is_done(&self) -> bool {
        self.rest.trim_start().is_empty()
    }
}

/// The character that a backslash has begun.
fn escaped(characters: &mut std::str::Chars) -> Option<char> {
    Some(match characters.next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        'u' => {
            let digits: String = characters.skip(1).take_while(|&it| it != '}').collect();
            char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
        }
        other => other,
    })
}
