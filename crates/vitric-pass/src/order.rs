//! The checks that each pass has what it needs: in the pipeline's order, and with some passes disabled.

use std::any::TypeId;

use crate::Ir;

/// Why a pipeline was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrderError {
    #[error("`{pass}` must come after `{needs}`, which has not run by then")]
    Missing { pass: &'static str, needs: &'static str },
    #[error("`{pass}` needs the result of `{needs}`, which `{by}` has undone by then")]
    Undone { pass: &'static str, needs: &'static str, by: &'static str },
    #[error("there is no pass named {name:?}; the passes are {}", known.join(", "))]
    Unknown { name: String, known: Vec<&'static str> },
    #[error("`{pass}` cannot be disabled: a correct program needs it")]
    Required { pass: &'static str },
    #[error("`{pass}` cannot be disabled: `{by}` needs it")]
    Needed { pass: &'static str, by: &'static str },
    #[error("`{pass}` cannot be disabled: `{by}` needs it, unless that is disabled too")]
    Wanted { pass: &'static str, by: &'static str },
}

/// What a pass declares about its place.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub name: &'static str,
    pub after: &'static [&'static str],
    pub undoes: &'static [&'static str],
    pub required: bool,
    /// The type of the IR that it leaves.
    pub level: TypeId,
}

/// A pass of a pipeline.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: &'static str,
    /// Whether correctness needs it, or needs a pass that needs it.
    pub required: bool,
    pub needed_by: Vec<&'static str>,
    level: TypeId,
}

impl Listed {
    /// Whether it works on this level, or lowers to it.
    pub fn leaves<T: Ir>(&self) -> bool {
        self.level == TypeId::of::<T>()
    }
}

/// Each pass once, where it first runs. The order must have been checked.
pub(crate) fn list(places: &[Place]) -> Vec<Listed> {
    let mut required = Vec::new();
    for place in places.iter().rev() {
        if place.required || required.contains(&place.name) {
            required.push(place.name);
            required.extend(place.after);
        }
    }
    let mut listed: Vec<Listed> = Vec::new();
    for &Place { name, after, level, .. } in places {
        if listed.iter().all(|it| it.name != name) {
            listed.push(Listed { name, required: required.contains(&name), needed_by: Vec::new(), level });
        }
        for needed in listed.iter_mut().filter(|it| after.contains(&it.name) && !it.needed_by.contains(&name)) {
            needed.needed_by.push(name);
        }
    }
    listed
}

/// Refuses an unknown name, and a pass that cannot be left out.
pub fn check_disabled(passes: &[Listed], disabled: &[String]) -> Result<(), OrderError> {
    let find = |name: &str| passes.iter().find(|it| it.name == name);
    for name in disabled {
        let unknown = || OrderError::Unknown { name: name.clone(), known: passes.iter().map(|it| it.name).collect() };
        let &Listed { name: pass, required, ref needed_by, .. } = find(name).ok_or_else(unknown)?;
        if let Some(by) = needed_by.iter().find(|by| find(by).is_some_and(|it| it.required)) {
            return Err(OrderError::Needed { pass, by });
        }
        if required {
            return Err(OrderError::Required { pass });
        }
        if let Some(by) = needed_by.iter().find(|by| disabled.iter().all(|it| it != *by)) {
            return Err(OrderError::Wanted { pass, by });
        }
    }
    Ok(())
}

pub(crate) fn check(places: &[Place]) -> Result<(), OrderError> {
    for (index, &Place { name: pass, after, .. }) in places.iter().enumerate() {
        for &needs in after {
            let earlier = &places[..index];
            let last = earlier.iter().rposition(|place| place.name == needs);
            let since = &earlier[last.ok_or(OrderError::Missing { pass, needs })? + 1..];
            if let Some(undoer) = since.iter().find(|place| place.undoes.contains(&needs)) {
                return Err(OrderError::Undone { pass, needs, by: undoer.name });
            }
        }
    }
    Ok(())
}
