//! Parses the declarations of types, variables, ports, buffers and routines.

use super::cursor::{Parsed, Parser};
use super::statements::DIRECTIONS;
use super::tree::{Buffer, Declaration, Direction, Discipline, Expr, Name, Routine, Type, TypeKind, Variable};

const DISCIPLINES: &[(&str, Discipline)] = &[
    ("list", Discipline::List),
    ("vector", Discipline::Vector),
    ("fifo", Discipline::Fifo),
    ("lifo", Discipline::Lifo),
    ("set", Discipline::Set),
];

impl Parser<'_> {
    /// Reads a declaration, or a group of them. Gives false if none starts here.
    pub(super) fn declaration(&mut self, is_unsafe: bool, into: &mut Vec<Declaration>) -> Parsed<bool> {
        if self.eat("type") {
            let (name, kind) = (self.declared_name()?, self.kind()?);
            if !self.eat(";") && !matches!(kind.kind, TypeKind::Enum(_) | TypeKind::Struct(_)) {
                self.expect(";")?;
            }
            into.push(Declaration::Type(name, kind));
        } else if matches!(self.spelling(0), "var" | "const" | "clock" | "time") {
            let is_constant = self.eat("const");
            self.eat("var");
            self.group(into, |parser| parser.variable(is_constant, is_unsafe).map(Declaration::Variable))?;
        } else if matches!(self.spelling(0), "port" | "message" | "signal" | "input" | "output" | "inout") {
            let mut direction = self.direction();
            if !self.eat("message") && !self.eat("signal") {
                self.expect("port")?;
            }
            if self.eat("<") {
                direction = self.direction();
                self.close_angle()?;
            }
            self.group(into, |parser| parser.port(direction))?;
        } else if self.eat("buffer") {
            self.group(into, |parser| {
                let (buffer, name) = (parser.buffer()?, parser.declared_name()?);
                parser.expect(";").map(|()| Declaration::Buffer(name, buffer))
            })?;
        } else if self.eat("routine") {
            into.push(Declaration::Routine(self.routine()?));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// One declaration, or any number in braces.
    fn group(&mut self, into: &mut Vec<Declaration>, one: impl Fn(&mut Self) -> Parsed<Declaration>) -> Parsed<()> {
        let mut add = |parser: &mut Self| one(parser).map(|declaration| into.push(declaration));
        if self.sees("{") { self.braced(add) } else { add(self) }
    }

    pub(super) fn direction(&mut self) -> Option<Direction> {
        if self.eat("inout") { None } else { self.eat_any(DIRECTIONS) }
    }

    fn port(&mut self, direction: Option<Direction>) -> Parsed<Declaration> {
        let (direction, name) = (self.direction().or(direction), self.declared_name()?);
        let parameters = self.parenthesized(|parser| {
            let kind = parser.kind()?;
            parser.is_word(0).then(|| parser.name()).transpose()?;
            Ok(kind)
        })?;
        self.expect(";")?;
        Ok(Declaration::Port { name, direction, parameters })
    }

    pub(super) fn buffer(&mut self) -> Parsed<Buffer> {
        self.refuse("kind of buffer", &["set", "multiset", "multififo", "multilifo", "ram"])?;
        let Some(is_lifo) = self.eat_any(&[("fifo", false), ("lifo", true)]) else {
            return self.expected_among("`fifo` or `lifo`", &["fifo", "lifo"]);
        };
        let capacity = if self.eat("<") { self.capacity()? } else { None };
        Ok(Buffer { is_lifo, capacity })
    }

    /// A size or `*`, and the closing `>`.
    fn capacity(&mut self) -> Parsed<Option<Expr>> {
        let capacity = (!self.eat("*")).then(|| self.size()).transpose()?;
        self.close_angle().map(|()| capacity)
    }

    fn routine(&mut self) -> Parsed<Routine> {
        let name = self.declared_name()?;
        let parameters = self.parenthesized(|parser| Ok((parser.kind()?, parser.name()?)))?;
        let result = self.eat("-->").then(|| self.kind()).transpose()?;
        Ok(Routine { name, parameters, result, body: self.block()? })
    }

    /// A variable from its type on.
    pub(super) fn variable(&mut self, is_constant: bool, is_unsafe: bool) -> Parsed<Variable> {
        let (kind, name) = (self.kind()?, self.declared_name()?);
        let kind = self.nested(|parser| parser.dimensions(kind))?;
        let value = (self.eat("=") || self.eat(":=")).then(|| self.expression()).transpose()?;
        let mut on_write = None;
        if self.eat("{") {
            self.expect("@on_write")?;
            self.expect("(")?;
            if self.spelling(1) != ")" {
                self.kind()?;
            }
            let parameter = self.name()?;
            self.expect(")")?;
            on_write = Some((parameter, self.block()?.into()));
            self.expect("}")?;
            self.eat(";");
        } else {
            self.expect(";")?;
        }
        Ok(Variable { name, kind, is_constant, is_unsafe, value, on_write })
    }

    /// The `[2][3]` after a type or a name: two arrays of three.
    fn dimensions(&mut self, element: Type) -> Parsed<Type> {
        if !self.eat("[") {
            return Ok(element);
        }
        let (start, length) = (element.span, self.expression()?);
        self.expect("]")?;
        self.deepen()?;
        let kind = TypeKind::Array(self.dimensions(element)?.into(), length);
        Ok(Type { kind, span: start.to(self.previous_span()) })
    }

    fn kind(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let element = parser.element_kind()?;
            parser.dimensions(element)
        })
    }

    /// A type without brackets after it.
    fn element_kind(&mut self) -> Parsed<Type> {
        let (start, has_arguments) = (self.span(), self.spelling(1) == "<");
        self.refuse("type", &["union", "choice", "multiset", "bag", "map"][..if has_arguments { 5 } else { 1 }])?;
        let kind = if self.eat("enum") {
            self.expect("{")?;
            TypeKind::Enum(self.list("}", |parser| {
                Ok((parser.declared_name()?, parser.eat("=").then(|| parser.expression()).transpose()?))
            })?)
        } else if self.eat("struct") {
            let mut fields = Vec::new();
            self.braced(|parser| {
                parser.eat("var");
                parser.variable(false, false).map(|field| fields.push(field))
            })?;
            TypeKind::Struct(fields)
        } else if let Some(is_clock) = self.eat_any(&[("clock", true), ("time", false)]) {
            match self.time_domain()? {
                domain if is_clock => TypeKind::Clock(domain.map(Box::new)),
                Some(domain) => domain.kind,
                None => TypeKind::Named(vec![Name { text: "urational".into(), span: start }]),
            }
        } else if has_arguments {
            self.generic()?
        } else if self.is_word(0) {
            TypeKind::Named(self.path()?)
        } else {
            return self.expected("a type");
        };
        Ok(Type { kind, span: start.to(self.previous_span()) })
    }

    /// The `T` of `clock<T> c` or `clock T c`.
    fn time_domain(&mut self) -> Parsed<Option<Type>> {
        if !self.eat("<") {
            return (self.is_word(0) && self.is_word(1)).then(|| self.kind()).transpose();
        }
        let domain = self.kind()?;
        self.close_angle().map(|()| Some(domain))
    }

    /// A type with arguments in angle brackets.
    fn generic(&mut self) -> Parsed<TypeKind> {
        let name = self.name()?;
        self.expect("<")?;
        if name.text == "interval" {
            let base = self.nested(Self::element_kind)?;
            self.expect("[")?;
            let low = self.expression()?;
            self.expect(",")?;
            let high = self.expression()?;
            self.expect("]")?;
            return self.close_angle().map(|()| TypeKind::Interval(base.into(), [low, high].into()));
        }
        let discipline = DISCIPLINES.iter().find(|(word, _)| *word == name.text);
        if discipline.is_none() && name.text != "array" {
            return self.fail(name.span, format!("the type `{}<...>` is not supported", name.text));
        }
        let element = self.kind()?.into();
        let size = if self.eat(",") { self.capacity()? } else { self.close_angle().map(|()| None)? };
        match (discipline, size) {
            (Some(&(_, discipline)), capacity) => Ok(TypeKind::Collection(discipline, element, capacity)),
            (None, Some(length)) => Ok(TypeKind::Array(element, length)),
            (None, None) => self.fail(name.span, "an array needs a length, as in `array<int, 4>`"),
        }
    }
}
