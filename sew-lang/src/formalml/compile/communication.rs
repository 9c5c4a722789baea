//! Gives ports their connectors, and compiles `input` and `output`.

use super::scopes::{Member, Sort};
use super::writes::{parts, within};
use super::{Checked, Compiler, Failed, Typed};
use crate::Span;
use crate::formalml::program::{Direction, Expr, Link, Medium, Operator, OriginKind, SYSTEM, Statement};
use crate::formalml::syntax::tree::{self, Connector, ExprKind, Name, Protocol, span_of};
use crate::formalml::types::{Range, Type};
use crate::model::StateId;

/// One end of a connector.
#[derive(Clone, Copy)]
pub(super) struct Connection {
    direction: Option<Direction>,
    /// Only the code within this unit uses it.
    user: StateId,
    channel: Channel,
}

/// Only ends with the same `connector` meet. On a route, each message has a number of its own.
#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Environment,
    Rendezvous {
        connector: usize,
    },
    Buffer {
        buffer: usize,
        connector: usize,
    },
    /// The buffer serves the machines that have none of their own.
    Route {
        buffer: usize,
    },
}

fn word(direction: Direction) -> &'static str {
    if direction == Direction::Input { "input" } else { "output" }
}

/// Arguments with their braces removed.
fn flat_arguments(arguments: &[tree::Expr]) -> Vec<&tree::Expr> {
    let flat = |argument| match argument {
        &tree::Expr { kind: ExprKind::Braces(ref inner), .. } => flat_arguments(inner),
        other => vec![other],
    };
    arguments.iter().flat_map(flat).collect()
}

/// Values with their structs and arrays taken apart.
fn flat_values(values: Vec<Typed>) -> Vec<Typed> {
    values
        .into_iter()
        .flat_map(|value| parts(&value.expr, &value.kind).map_or_else(|| vec![value], flat_values))
        .collect()
}

/// The reverse of [`flat_values`].
fn gather(kind: &Type, flat: &mut impl Iterator<Item = Expr>) -> Option<Expr> {
    let Some(parts) = kind.parts() else { return flat.next() };
    Some(Operator::Gather.of(parts.into_iter().map(|part| gather(part, flat)).collect::<Option<Vec<_>>>()?))
}

impl<'a> Compiler<'a> {
    pub(super) fn connect(&mut self, unit: StateId) {
        for connector in &self.scope(unit).tree.connectors {
            let _ = self.connector(unit, connector);
        }
    }

    fn connector(&mut self, unit: StateId, tree: &'a Connector) -> Checked<()> {
        // The ends that are sound are connected, or each of their uses would be an error too.
        let ends = tree
            .ends
            .iter()
            .map(|(direction, path)| Ok((*direction, span_of(path), self.end(unit, *direction, path)?)));
        let ends: Vec<_> = ends.filter_map(Checked::ok).collect();
        let Some(&(_, first)) = ends.iter().find_map(|(_, _, ports)| ports.first()) else { return Ok(()) };
        let connector = self.label();
        self.program.has_rendezvous |= matches!(tree.protocol, Protocol::Rdv);
        let buffered =
            |buffer| if tree.is_route { Channel::Route { buffer } } else { Channel::Buffer { buffer, connector } };
        let channel = match &tree.protocol {
            Protocol::Env => Channel::Environment,
            Protocol::Rdv => Channel::Rendezvous { connector },
            Protocol::Buffer(buffer) => {
                buffered(self.add_buffer(unit, self.program.ports[first].name.clone(), buffer)?)
            }
            Protocol::NamedBuffer(path) if let (_, Member::Buffer(buffer)) = self.member(path, Sort::Buffer)? => {
                Channel::Buffer { buffer, connector }
            }
            Protocol::NamedBuffer(_) => return Err(Failed),
        };
        // A route keeps its messages apart, and any other connector passes values from each output to each input.
        let is_open = channel != Channel::Environment && !tree.is_route;
        let all = || {
            ends.iter().flat_map(|(direction, span, ports)| {
                ports.iter().map(move |&(user, port)| (*direction, *span, user, port))
            })
        };
        for (direction, span, user, port) in all() {
            let channel = match channel {
                Channel::Rendezvous { .. } if tree.is_route => Channel::Rendezvous { connector: usize::MAX - port },
                Channel::Buffer { buffer, .. } if tree.is_route => {
                    Channel::Buffer { buffer, connector: usize::MAX - port }
                }
                other => other,
            };
            self.connections.entry(port).or_default().push(Connection { direction, user, channel });
            if is_open && direction != Some(Direction::Output) && self.spend(span, all().count()).is_ok() {
                for (.., sender) in all().filter(|(direction, ..)| *direction != Some(Direction::Input)) {
                    self.match_ports(span, sender, port);
                }
            }
        }
        Ok(())
    }

    fn match_ports(&mut self, span: Span, sender: usize, receiver: usize) {
        let [sender, receiver] = [sender, receiver].map(|port| &self.program.ports[port]);
        let pairs = || receiver.parameters.iter().zip(&sender.parameters);
        if sender.parameters.len() != receiver.parameters.len() || !pairs().all(|(wanted, sent)| wanted.accepts(sent)) {
            let [sent, wanted] = [sender, receiver].map(|port| {
                format!("{}({})", port.name, port.parameters.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            });
            self.complain(span, format!("`{wanted}` cannot receive what `{sent}` sends"));
        }
    }

    /// The users and ports that one line of a connector names. A model's name stands for all of its instances.
    fn end(&mut self, unit: StateId, direction: Option<Direction>, path: &[Name]) -> Checked<Vec<(StateId, usize)>> {
        let (name, owners) = path.split_last().ok_or(Failed)?;
        let users = match owners {
            [] => vec![unit],
            [owner]
                if self.find_unit(unit, &owner.text).is_none()
                    && let Some(all) = self.instances(unit, &owner.text) =>
            {
                all
            }
            _ => vec![self.unit(unit, owners)?],
        };
        self.each(users, |this, user| {
            let (_, Member::Port(port)) = this.member_of(this.outwards(user).collect(), name, Sort::Port)? else {
                return Err(Failed);
            };
            direction.map(|direction| this.check_direction(name, port, direction)).transpose()?;
            Ok((user, port))
        })
    }

    fn check_direction(&mut self, name: &Name, port: usize, direction: Direction) -> Checked<()> {
        match self.program.ports[port].direction {
            Some(own) if own != direction => self.fail(name.span, format!("`{}` is an {} port", name.text, word(own))),
            _ => Ok(()),
        }
    }

    pub(super) fn communicate(
        &mut self,
        direction: Direction,
        path: &[Name],
        arguments: &'a [tree::Expr],
        peer: Option<&[Name]>,
    ) -> Checked<Statement> {
        let (name, (_, Member::Port(port))) = (path.last().ok_or(Failed)?, self.member(path, Sort::Port)?) else {
            return Err(Failed);
        };
        self.check_direction(name, port, direction)?;
        if self.actor == StateId::MAX {
            return Ok(Statement::SKIP);
        }
        let machine =
            self.program.statemachine.lineage(self.actor).find(|&unit| self.is_machine(unit)).unwrap_or(SYSTEM);
        let to_environment = matches!(peer, Some([peer]) if matches!(&*peer.text, "env" | "$env"));
        let channels = if to_environment { vec![Channel::Environment] } else { self.channels(name, port, direction)? };
        let alternatives = self.each(channels, |this, channel| {
            let medium = this.medium(channel, port, direction, name, peer.filter(|_| !to_environment))?;
            let link = Link { machine, port, medium };
            if direction == Direction::Input {
                this.input(link, name, arguments)
            } else {
                this.output(link, name, arguments)
            }
        })?;
        Ok(Statement::of(Statement::Choice, alternatives))
    }

    fn channels(&mut self, name: &Name, port: usize, direction: Direction) -> Checked<Vec<Channel>> {
        let mut channels = Vec::new();
        for end in self.connections.get(&port).into_iter().flatten() {
            let is_ours = end.user == self.program.ports[port].owner || self.program.is_within(self.actor, end.user);
            if is_ours && end.direction.is_none_or(|own| own == direction) && !channels.contains(&end.channel) {
                channels.push(end.channel);
            }
        }
        if channels.is_empty() && self.is_stand_in(self.actor) {
            // An instance would bring its connectors. Whatever suits any of them suits a buffer.
            channels.push(Channel::Buffer { buffer: 0, connector: 0 });
        } else if channels.is_empty() {
            let error = self.error(name.span, format!("no connector has `{}` as an {}", name.text, word(direction)));
            let owner = self.program.name(self.program.ports[port].owner);
            return self.report(error.help(format!(
                "add one, such as `connect<env> {{ {} {owner}->{}; }}`",
                word(direction),
                name.text
            )));
        }
        Ok(channels)
    }

    fn medium(
        &mut self,
        channel: Channel,
        port: usize,
        direction: Direction,
        name: &Name,
        peer: Option<&[Name]>,
    ) -> Checked<Medium> {
        let addressee = match peer {
            None => None,
            Some(path) if direction == Direction::Input => {
                return self.fail(span_of(path), "an input that names its sender is not supported");
            }
            Some(path) if matches!(channel, Channel::Environment | Channel::Rendezvous { .. }) => {
                return self.fail(span_of(path), "a target is supported only for a message that goes through a buffer");
            }
            Some([name])
                if self.find_unit(self.context.scope, &name.text).is_none()
                    && let Some(unit) = self.find_machine(&name.text) =>
            {
                Some(unit)
            }
            Some(path) => Some(self.unit(self.context.scope, path)?),
        };
        Ok(match channel {
            Channel::Environment => Medium::Environment { origin: None },
            Channel::Rendezvous { connector } => Medium::Rendezvous { connector, origin: None },
            Channel::Buffer { buffer, connector } => Medium::Buffer { buffer, topic: connector, addressee },
            Channel::Route { buffer } => {
                let receiver = if direction == Direction::Input { Some(self.actor) } else { addressee };
                if receiver.is_none() && self.scopes[1..self.instantiated].iter().any(|scope| scope.buffer.is_some()) {
                    return self
                        .fail(name.span, "machines have buffers of their own, so this needs a target: `--> machine`");
                }
                let own = self
                    .program
                    .statemachine
                    .lineage(receiver.unwrap_or(SYSTEM))
                    .find_map(|unit| self.scope(unit).buffer);
                Medium::Buffer { buffer: own.unwrap_or(buffer), topic: usize::MAX - port, addressee }
            }
        })
    }

    fn wrong_count<T>(&mut self, name: &Name, expected: usize, found: usize) -> Checked<T> {
        self.fail(name.span, format!("`{}` carries {expected} values, but is given {found}", name.text))
    }

    fn output(&mut self, link: Link, name: &Name, arguments: &'a [tree::Expr]) -> Checked<Statement> {
        let types = self.program.ports[link.port].parameters.clone();
        let cells =
            flat_values(types.iter().map(|kind| Typed { expr: Expr::Bool(false), kind: kind.clone() }).collect());
        self.spend(name.span, cells.len())?;
        let flat = flat_arguments(arguments);
        if arguments.len() != types.len() && flat.len() == cells.len() {
            let values =
                self.each(flat.into_iter().zip(cells), |this, (argument, cell)| this.check(argument, &cell.kind))?;
            let mut values = values.into_iter();
            return Ok(Statement::Send(link, types.iter().filter_map(|kind| gather(kind, &mut values)).collect()));
        } else if arguments.len() < types.len() && matches!(link.medium, Medium::Environment { .. }) {
            self.warn(
                name.span,
                format!("`{}` carries {} values, but is given {}", name.text, types.len(), arguments.len()),
            );
        } else if arguments.len() != types.len() {
            return self.wrong_count(name, types.len(), arguments.len());
        }
        Ok(Statement::Send(
            link,
            self.each(arguments.iter().zip(&types), |this, (argument, kind)| this.check(argument, kind))?,
        ))
    }

    fn input(&mut self, mut link: Link, name: &Name, arguments: &'a [tree::Expr]) -> Checked<Statement> {
        let (owner, mut types) =
            (self.program.ports[link.port].owner, self.program.ports[link.port].parameters.clone());
        self.spend(name.span, types.iter().map(|kind| kind.extent().0).sum())?;
        let mut own_types = Vec::new();
        match &mut link.medium {
            Medium::Environment { origin } => {
                self.each(&types, |this, kind| this.drawable(name.span, kind))?;
                if arguments.len() == types.len() {
                    let pairs =
                        self.each(arguments.iter().zip(types), |this, (argument, kind)| this.narrowed(argument, kind))?;
                    (types, own_types) = pairs.into_iter().unzip();
                }
                *origin = Some(self.origin(OriginKind::Environment, owner, &name.text, types.clone()));
            }
            Medium::Rendezvous { origin, .. }
                if !types.iter().any(|kind| kind.holds(&|kind| matches!(kind, Type::Collection(..)))) =>
            {
                // The sender's write is not checked against a range, so nothing may be assumed of what it sends.
                *origin = Some(self.origin(
                    OriginKind::Partner,
                    owner,
                    &name.text,
                    types.iter().map(Type::unbounded).collect(),
                ));
            }
            _ => {}
        }
        let (slots, mut values): (Vec<_>, Vec<_>) = types.iter().map(|kind| self.temporary(kind)).unzip();
        let fits =
            values.iter().zip(own_types).filter_map(|(value, own)| Some(Statement::guard(within(&value.expr, &own?)?)));
        let receive: Vec<_> = [Statement::Receive(link, slots)].into_iter().chain(fits).collect();
        let mut targets: Vec<_> = arguments.iter().collect();
        if !targets.is_empty() && targets.len() != values.len() {
            (targets, values) = (flat_arguments(arguments), flat_values(values));
            if targets.len() != values.len() {
                return self.wrong_count(name, types.len(), arguments.len());
            }
        }
        let writes = self.each(targets.into_iter().zip(values), |this, (target, value)| this.scatter(target, value))?;
        Ok(Statement::sequence(receive.into_iter().chain(writes)))
    }

    /// The environment sends what fits both the port and the variable. Gives the type to draw, and the variable's.
    fn narrowed(&mut self, target: &'a tree::Expr, kind: Type) -> Checked<(Type, Option<Type>)> {
        if matches!(target.kind, ExprKind::Braces(_)) || !matches!(kind, Type::Number(_)) {
            return Ok((kind, None));
        }
        let own = self.expression(target, None)?.kind;
        let is_integer = own.is_integer();
        match kind.range().intersection(&Range { is_integer, ..Range::default() }) {
            Some(range) => Ok((Type::Number(range.into()), Some(own).filter(Type::is_numeric))),
            None => self.fail(target.span, format!("no `{kind}` is a `{own}`")),
        }
    }
}
