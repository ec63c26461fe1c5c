//! The secrets in daveloop's own environment, which everything that it starts can see and might print.

use crate::model::secrets::Secrets;

pub fn secrets() -> Secrets {
    let variables = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    Secrets::from_variables(variables)
}
