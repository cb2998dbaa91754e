//! Places, and the loads and stores that go to them. What has no typed path is copied as bytes, which C always allows.

use vitric_kernel::{Access, Value};
use vitric_recover::{Place, Primitive, Root, Step, Type};
use vitric_size::range::is_within;

use super::code::{Binding, Code, Pointer};
use super::function::Printer;
use super::operations::limits;

impl Printer<'_, '_> {
    /// The object itself.
    fn place(&mut self, anchor: Value, place: &Place) -> Code {
        let parameter = self.parameter(anchor);
        let (mut steps, mut is_const) = (&place.steps[..], true);
        let mut text = if parameter.is_some_and(|it| self.file.is_built_in(it)) {
            self.file.table(&mut steps)
        } else {
            let pointer = self.take(anchor);
            let is_right = pointer.pointer.target.is_some_and(|it| self.types.are_alike(it, place.target));
            is_const = pointer.pointer.is_const;
            let wanted = Pointer { target: Some(place.target), is_const }.declare(self.types, "");
            if is_right { pointer } else { pointer.cast(&wanted) }.bound(Binding::Atom)
        };
        let is_whole = steps.len() == place.steps.len();
        for (at, step) in steps.iter().enumerate() {
            text += &match step {
                Step::Field(record, field) => {
                    format!(
                        "{}{}",
                        if at == 0 && is_whole { "->" } else { "." },
                        self.types.fields(*record)[*field].name
                    )
                }
                Step::Index(_, index) => format!("[{}]", self.index(index).text),
            };
        }
        Code { pointer: Pointer { target: None, is_const }, ..Code::atom(text) }
    }

    pub(super) fn address_of(&mut self, anchor: Value, place: &Place) -> Code {
        let object = self.place(anchor, place);
        let pointer = |target| Pointer { target: Some(target), ..object.pointer };
        match self.types[place.end] {
            Type::Array { element, .. } => Code { pointer: pointer(element), ..object.clone() },
            _ => Code { pointer: pointer(place.end), ..object.prefixed("&") },
        }
    }

    fn bytes_at(&mut self, access: Access, is_const: bool) -> Code {
        let pointer = self.take(access.pointer);
        let moved =
            if access.offset == 0 { pointer } else { self.offset(&pointer, &Code::integer(access.offset.into())) };
        moved.pointing(Pointer { target: None, is_const }, self.types)
    }

    pub(super) fn load(&mut self, value: Value, access: Access) -> Code {
        let primitive = Primitive::of(self.scalar(value), access.width);
        let Some((anchor, place)) = self.routine.place_of(access.pointer, access.offset) else {
            let address = self.bytes_at(access, true);
            return Code {
                reads_memory: true,
                range: limits(primitive),
                ..self.file.helpers.call("load", primitive, &[&address])
            };
        };
        let object = self.place(*anchor, place);
        let range = match self.parameter(*anchor).and_then(|it| it.root) {
            Some(Root::Declared(_, range)) if primitive == Primitive::I64 => range,
            _ => limits(primitive),
        };
        // What a constant struct points to is constant too. Its type may be an unsigned twin of the recovered one.
        let code = match self.types[place.end] {
            Type::Pointer(target) => Code { pointer: Pointer { target: Some(target), ..object.pointer }, ..object },
            _ if primitive == Primitive::Pointer => object,
            _ => Code { pointer: Pointer::default(), ..object },
        };
        Code { reads_memory: true, range, ..code }
    }

    /// Gives the statement.
    pub(super) fn store(&mut self, value: Value, access: Access) -> String {
        let (primitive, mut code) = (Primitive::of(self.scalar(value), access.width), self.take(value));
        if primitive == Primitive::Pointer {
            let declared = self.routine.place_of(access.pointer, access.offset).map(|it| &self.types[it.1.end]);
            let target = if let Some(&Type::Pointer(target)) = declared { Some(target) } else { None };
            let fits = target.zip(code.pointer.target).is_none_or(|(a, b)| self.types.are_alike(a, b));
            code = if fits { code.pointing(Pointer::default(), self.types) } else { code.cast("void *") };
        } else if !is_within(code.range, limits(primitive)) && primitive.bytes() < 4 {
            code = code.cast(primitive.name());
        }
        match self.routine.place_of(access.pointer, access.offset) {
            Some((anchor, place)) => assignment(&self.place(*anchor, place).text, &code),
            None => {
                let address = self.bytes_at(access, false);
                self.file.helpers.call("store", primitive, &[&address, &code]).text + ";"
            }
        }
    }
}

pub fn assignment(target: &str, value: &Code) -> String {
    match value.augend.map(|length| value.text.split_at(length)) {
        Some((augend, rest)) if augend == target => format!("{target} += {};", &rest[" + ".len()..]),
        _ => format!("{target} = {};", value.text),
    }
}
