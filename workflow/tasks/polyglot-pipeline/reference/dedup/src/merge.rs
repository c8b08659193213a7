//! The record schema, and the rules that merge a group.

use std::collections::BTreeSet;

use crate::json::{Object, Value};

/// Whether the text is shaped like YYYY-MM-DD.
pub fn is_date(text: &str) -> bool {
    text.len() == 10
        && text.bytes().enumerate().all(|(index, byte)| match index {
            4 | 7 => byte == b'-',
            _ => byte.is_ascii_digit(),
        })
}

pub struct Record {
    pub id: String,
    pub date: String,
    email: Option<String>,
    tags: Vec<String>,
    fields: Object,
}

impl Record {
    /// None if the object is off the schema.
    pub fn new(fields: Object) -> Option<Self> {
        let id = string(fields.get("id")?).filter(|id| !id.is_empty())?;
        let date = string(fields.get("date")?).filter(|date| is_date(date))?;
        let email = match fields.get("email")? {
            Value::Null => None,
            other => Some(string(other)?),
        };
        let tags = match fields.get("tags")? {
            Value::Array(items) => items.iter().map(string).collect::<Option<_>>()?,
            _ => return None,
        };
        let named = matches!(fields.get("name"), Some(Value::String(_)));
        let priced = matches!(fields.get("amount"), Some(Value::Number(_)));
        (named && priced).then_some(Self {
            id,
            date,
            email,
            tags,
            fields,
        })
    }

    fn rank(&self) -> (&str, bool) {
        (&self.date, self.email.is_some())
    }
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        _ => None,
    }
}

#[derive(Default)]
pub struct Group {
    winner: Option<Record>,
    /// The date and email of the newest member that has an email.
    contact: Option<(String, String)>,
    tags: BTreeSet<String>,
}

impl Group {
    /// Members arrive in order of position, so the newcomer takes a tie.
    pub fn add(&mut self, mut record: Record) {
        self.tags.extend(record.tags.drain(..));
        if let Some(email) = &record.email {
            if !matches!(&self.contact, Some((date, _)) if *date > record.date) {
                self.contact = Some((record.date.clone(), email.clone()));
            }
        }
        if !matches!(&self.winner, Some(best) if best.rank() > record.rank()) {
            self.winner = Some(record);
        }
    }

    /// The merged record; None for a group with no members.
    pub fn finish(self) -> Option<Value> {
        let mut fields = self.winner?.fields;
        // A winner that has an email is itself the contact.
        if let Some((_, email)) = self.contact {
            fields.insert("email".into(), Value::String(email));
        }
        let tags = self.tags.into_iter().map(Value::String).collect();
        fields.insert("tags".into(), Value::Array(tags));
        Some(Value::Object(fields))
    }
}
