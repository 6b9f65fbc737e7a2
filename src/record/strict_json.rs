//! Refuses JSON in which an object repeats a key. Parsers disagree on which of the two values
//! counts, so such a text could show two readers two different things under one signature.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Checks that `text` is JSON with no repeated key, except inside its top-level field `exempt`.
pub fn check(text: &str, exempt: Option<&str>) -> serde_json::Result<()> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    UniqueKeys { exempt }.deserialize(&mut deserializer)?;
    deserializer.end()
}

#[derive(Default)]
struct UniqueKeys<'a> {
    exempt: Option<&'a str>,
}

impl<'de> DeserializeSeed<'de> for UniqueKeys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(UniqueKeys::default())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if self.exempt == Some(&key) {
                fields.next_value::<IgnoredAny>()?;
            } else {
                fields.next_value_seed(UniqueKeys::default())?;
            }
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format_args!("the key {key:?} is repeated")));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_repeat_is_found_at_any_depth_and_in_any_spelling() {
        assert!(check(r#"{"a":[{"b":1.5},{"b":null}],"b":true}"#, None).is_ok());
        assert!(check(r#"{"a":[{"b":1,"\u0062":2}]}"#, None).is_err());
    }

    #[test]
    fn only_the_inside_of_the_exempt_field_may_repeat() {
        assert!(check(r#"{"value":{"a":1,"a":2}}"#, Some("value")).is_ok());
        assert!(check(r#"{"value":1,"value":2}"#, Some("value")).is_err());
        assert!(check(r#"{"x":{"value":{"a":1,"a":2}}}"#, Some("value")).is_err());
    }
}
