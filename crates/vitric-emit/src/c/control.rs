//! Loops and branches, and the variables that stand for what they carry and yield.

use vitric_kernel::{Block, Carried, Statement, Type, Value};
use vitric_size::range::{self, INT32, is_within};

use super::code::{Code, Pointer};
use super::function::Printer;
use super::memory::assignment;
use super::operations::{limits, primitive};

const LOOP_NAMES: [&str; 7] = ["i", "j", "m", "q", "s", "t", "u"];

impl Printer<'_, '_> {
    pub(super) fn control(&mut self, statement: &Statement) {
        match *statement {
            Statement::For { index, start, end, step, ref carried, ref body } => {
                let [start, end] = [start, end].map(|value| self.steady(value));
                let variables = self.carry(carried, body);
                let scope = self.names.len();
                let header = self.counter(index, &start, &end, step);
                self.open(&header);
                self.finish(body, &variables, scope);
                self.line("}");
            }
            Statement::While { ref carried, ref test, ref body } => self.repeat(carried, test, body),
            Statement::If { condition, ref then, ref otherwise, ref results } => {
                let condition = self.take(condition);
                self.settle_loads();
                let variables = Vec::from_iter(results.iter().map(|&it| self.variable(&[it], None)));
                let is_empty = |block: &Block| block.statements.is_empty() && block.yields.is_empty();
                self.open(&format!("if ({})", condition.text));
                self.finish(then, &variables, self.names.len());
                if !is_empty(otherwise) {
                    self.open("} else");
                    self.finish(otherwise, &variables, self.names.len());
                }
                self.line("}");
            }
            _ => unreachable!("only these hold blocks"),
        }
    }

    /// An expression that the loop which is about to begin cannot change.
    fn steady(&mut self, value: Value) -> Code {
        let code = self.take(value);
        if code.reads_memory { self.declare(value, code) } else { code }
    }

    fn counter(&mut self, index: Value, start: &Code, end: &Code, step: i32) -> String {
        let unused = LOOP_NAMES.into_iter().find(|name| self.is_free(name));
        let name = self.name(self.label(index).or(if self.is_plan { Some("trip") } else { unused }).or(Some("i")));
        let range = range::of_index(start.range.0, end.range);
        let is_narrow = is_within((range.0, range.1.max(start.range.1).saturating_add(step.into())), INT32);
        let variable = Code { range, is_narrow, ..Code::atom(&name) };
        let advance = if step == 1 { format!("{name}++") } else { format!("{name} += {step}") };
        let (ty, test) = (if is_narrow { "long" } else { "int64_t" }, variable.infix(" < ", end).text);
        self.codes.insert(index, variable);
        format!("for ({ty} {name} = {}; {test}; {advance})", start.text)
    }

    fn repeat(&mut self, carried: &[Carried], test: &Block, body: &Block) {
        let variables = self.carry(carried, body);
        let (scope, before) = (self.names.len(), std::mem::take(&mut self.text));
        self.depth += 1;
        self.statements(test);
        let condition = self.take(test.yields[0]);
        self.depth -= 1;
        let testing = std::mem::replace(&mut self.text, before);
        if testing.is_empty() {
            self.open(&format!("while ({})", condition.text));
        } else {
            self.open("for (;;)");
            self.text += &testing;
            self.line(&format!("if ({}) break;", condition.negated().text));
        }
        self.finish(body, &variables, scope);
        self.line("}");
    }

    /// A variable for each carried value. Where a loop goes on from another's, as nested sums do, the two share one.
    fn carry(&mut self, carried: &[Carried], body: &Block) -> Vec<Code> {
        let initial = Vec::from_iter(carried.iter().map(|it| self.take(it.initial)));
        self.settle_loads();
        let variable = |((it, initial), next): ((&Carried, Code), &Value)| {
            let is_spent = self.uses[it.initial].is_single() && self.variables.contains(it.initial);
            if !is_spent {
                return self.variable(&[it.result, it.current, *next], Some(initial));
            }
            self.stand_for(&[it.result, it.current], initial)
        };
        carried.iter().zip(initial).zip(&body.yields).map(variable).collect()
    }

    /// Declares a variable for the first two of these values. Any of them may give it its name.
    fn variable(&mut self, values: &[Value], initial: Option<Code>) -> Code {
        let name = self.name(values.iter().find_map(|&it| self.label(it)));
        let initial = initial.map(|it| format!(" = {}", it.pointing(Pointer::default(), self.types).text));
        self.line(&format!("{}{};", self.typed(values[0], Pointer::default(), &name), initial.unwrap_or_default()));
        let variable = Code::atom(name).within(limits(primitive(self.scalar(values[0]))));
        self.stand_for(&values[..values.len().min(2)], variable)
    }

    fn stand_for(&mut self, values: &[Value], variable: Code) -> Code {
        // A check may have bounded what it held before.
        let variable = variable.within(limits(primitive(self.scalar(values[0]))));
        for &value in values {
            self.variables.insert(value);
            self.codes.insert(value, variable.clone());
        }
        variable
    }

    fn open(&mut self, header: &str) {
        self.line(&format!("{header} {{"));
        self.depth += 1;
    }

    /// Prints a block, and gives the variables what it yields, as if all at once.
    fn finish(&mut self, block: &Block, variables: &[Code], scope: usize) {
        self.statements(block);
        let mut moves: Vec<(&str, Value, Code)> = Vec::new();
        for (variable, &value) in variables.iter().zip(&block.yields) {
            let code = self.take(value);
            moves.extend((code.text != variable.text).then_some((variable.text.as_str(), value, code)));
        }
        let mut lines = Vec::new();
        for at in 0..moves.len() {
            let (name, value, code) = moves[at].clone();
            let is_overtaken = moves[..at].iter().any(|earlier| code.mentions(earlier.0));
            let code = if is_overtaken { self.copy(value, code) } else { code };
            let is_pointer = self.function.types[value] == Type::PTR;
            lines
                .push(assignment(name, &if is_pointer { code.pointing(Pointer::default(), self.types) } else { code }));
        }
        lines.iter().for_each(|line| self.line(line));
        self.names.truncate(scope);
        self.depth -= 1;
    }

    /// Like [`Printer::declare`], but later code still finds the value where it was.
    fn copy(&mut self, value: Value, code: Code) -> Code {
        let before = self.codes.get(&value).cloned();
        let copy = self.declare_as(Some("spare"), value, code);
        self.codes.extend(before.map(|it| (value, it)));
        copy
    }
}
