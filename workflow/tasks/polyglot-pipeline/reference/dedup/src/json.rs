//! A strict JSON reader and a compact writer.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write};

pub type Object = BTreeMap<String, Value>;

pub enum Value {
    Null,
    Bool(bool),
    /// Kept as it was spelled, so that no precision is lost.
    Number(String),
    String(String),
    Array(Vec<Value>),
    Object(Object),
}

/// None unless the text is exactly one JSON value.
pub fn parse(text: &str) -> Option<Value> {
    let mut parser = Parser { rest: text };
    let value = parser.value()?;
    parser.skip_space();
    parser.rest.is_empty().then_some(value)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let head = self.rest.get(..length)?;
        self.rest = &self.rest[length..];
        Some(head)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && self.take(prefix.len()).is_some()
    }

    /// Consume the text, and any space before it.
    fn token(&mut self, text: &str) -> Option<()> {
        self.skip_space();
        self.eat(text).then_some(())
    }

    fn value(&mut self) -> Option<Value> {
        self.skip_space();
        match self.rest.bytes().next()? {
            b'n' => self.token("null").map(|()| Value::Null),
            b't' => self.token("true").map(|()| Value::Bool(true)),
            b'f' => self.token("false").map(|()| Value::Bool(false)),
            b'"' => self.string().map(Value::String),
            b'[' => self.list("[", "]", Self::value).map(Value::Array),
            b'{' => self.object().map(Value::Object),
            _ => self.number().map(Value::Number),
        }
    }

    fn object(&mut self) -> Option<Object> {
        self.list("{", "}", Self::member).map(Object::from_iter)
    }

    fn member(&mut self) -> Option<(String, Value)> {
        let key = self.string()?;
        self.token(":")?;
        Some((key, self.value()?))
    }

    fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.token(open)?;
        let mut items = Vec::new();
        while self.token(close).is_none() {
            if !items.is_empty() {
                self.token(",")?;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    fn digits(&mut self) -> Option<&'a str> {
        let count = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        self.take(count).filter(|digits| !digits.is_empty())
    }

    fn number(&mut self) -> Option<String> {
        let start = self.rest;
        self.eat("-");
        let whole = self.digits()?;
        if whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _signed = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        Some(start[..start.len() - self.rest.len()].to_owned())
    }

    fn string(&mut self) -> Option<String> {
        self.token("\"")?;
        let mut text = String::new();
        loop {
            let plain = self.rest.find(|c| c == '"' || c == '\\' || c < ' ')?;
            text.push_str(self.take(plain)?);
            match self.take(1)? {
                "\"" => return Some(text),
                "\\" => text.push(self.escape()?),
                _ => return None,
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        match self.take(1)? {
            "\"" => Some('"'),
            "\\" => Some('\\'),
            "/" => Some('/'),
            "b" => Some('\x08'),
            "f" => Some('\x0c'),
            "n" => Some('\n'),
            "r" => Some('\r'),
            "t" => Some('\t'),
            "u" => self.code_point(),
            _ => None,
        }
    }

    fn code_point(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        if (0xD800..0xDC00).contains(&first) && self.eat("\\u") {
            let second = self
                .code_unit()?
                .checked_sub(0xDC00)
                .filter(|low| *low < 0x400)?;
            return char::from_u32(0x10000 + ((first - 0xD800) << 10) + second);
        }
        char::from_u32(first)
    }

    fn code_unit(&mut self) -> Option<u32> {
        let mut digits = self.take(4)?.chars();
        digits.try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))
    }
}

fn write_string(out: &mut Formatter, text: &str) -> fmt::Result {
    out.write_char('"')?;
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(out, "\\{c}")?,
            '\0'..='\x1f' => write!(out, "\\u{:04x}", u32::from(c))?,
            _ => out.write_char(c)?,
        }
    }
    out.write_char('"')
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Value::Null => out.write_str("null"),
            Value::Bool(flag) => write!(out, "{flag}"),
            Value::Number(spelling) => out.write_str(spelling),
            Value::String(text) => write_string(out, text),
            Value::Array(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(index))?;
                }
                out.write_char(']')
            }
            Value::Object(fields) => {
                out.write_char('{')?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    out.write_str(comma(index))?;
                    write_string(out, key)?;
                    write!(out, ":{value}")?;
                }
                out.write_char('}')
            }
        }
    }
}
