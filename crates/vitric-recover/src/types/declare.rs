//! Types in C's syntax.

use super::{Field, Type, TypeId, Types};

const INDENT: &str = "    ";

impl Types {
    /// Declares `declarator`, which may be empty, to be of this type.
    pub fn declare(&self, id: TypeId, declarator: &str) -> String {
        match &self[id] {
            Type::Primitive(primitive) if primitive.name().ends_with('*') => {
                format!("{}{declarator}", primitive.name())
            }
            Type::Primitive(primitive) => spaced(primitive.name(), declarator),
            Type::Pointer(target) => self.declare_pointer(*target, declarator),
            Type::Array { element, count } => {
                self.declare(*element, &format!("{declarator}[{}]", count.map_or(String::new(), |it| it.to_string())))
            }
            Type::Record { name: Some(name), .. } => spaced(name, declarator),
            Type::Record { is_union, .. } => {
                spaced(&self.body(if *is_union { "union" } else { "struct" }, id), declarator)
            }
        }
    }

    pub fn declare_pointer(&self, target: TypeId, declarator: &str) -> String {
        match self[target] {
            Type::Array { .. } => self.declare(target, &format!("(*{declarator})")),
            _ => self.declare(target, &format!("*{declarator}")),
        }
    }

    /// The definition of a struct that has a name.
    pub fn define(&self, id: TypeId) -> String {
        let Type::Record { name: Some(name), .. } = &self[id] else { unreachable!("{id} has a name") };
        self.body(name, id) + ";"
    }

    /// Padding is spelled out, so that the offsets are the same for every compiler.
    fn body(&self, head: &str, id: TypeId) -> String {
        let (fields, is_union) = (self.fields(id), matches!(self[id], Type::Record { is_union: true, .. }));
        let (mut lines, mut end) = (Vec::new(), 0);
        let gap = |lines: &mut Vec<String>, start: i64, end: i64| {
            lines.extend((start < end).then(|| format!("unsigned char _at{start}[{}];", end - start)));
        };
        for Field { name, offset, ty, .. } in fields {
            gap(&mut lines, end, *offset);
            lines.push(self.declare(*ty, name) + ";");
            end = end.max(offset.saturating_add(self.size(*ty).unwrap_or(0)));
        }
        if let Some(size) = self.size(id).filter(|&size| end < size) {
            gap(&mut lines, if is_union { 0 } else { end }, size);
        }
        let lines = lines.iter().flat_map(|member| member.lines()).map(|line| format!("{INDENT}{line}\n"));
        format!("{head} {{\n{}}}", lines.collect::<String>())
    }
}

fn spaced(specifier: &str, declarator: &str) -> String {
    let gap = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
    format!("{specifier}{gap}{declarator}")
}
