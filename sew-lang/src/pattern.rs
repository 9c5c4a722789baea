//! Patterns, in which `%1%`, `%2%` and so on stand for arguments.

use std::fmt::{Display, Write};

/// The text before the first argument, that argument's number, and the rest.
fn split(pattern: &str) -> Option<(&str, usize, &str)> {
    pattern.match_indices('%').find_map(|(at, _)| {
        let (digits, rest) = pattern[at + 1..].split_once('%')?;
        let number = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
        Some((&pattern[..at], number, rest))
    })
}

/// The numbers of the arguments that a pattern uses.
pub(crate) fn arguments_used(pattern: &str) -> impl Iterator<Item = usize> {
    std::iter::successors(split(pattern), |&(_, _, rest)| split(rest)).map(|(_, number, _)| number)
}

/// The pattern with its arguments put in. What they contain is never taken for a further argument.
pub(crate) fn fill(mut pattern: &str, arguments: &[&dyn Display]) -> String {
    let mut text = String::with_capacity(pattern.len() * 2);
    while let Some((before, number, rest)) = split(pattern) {
        text.push_str(before);
        if let Some(argument) = arguments.get(number.wrapping_sub(1)) {
            _ = write!(text, "{argument}");
        }
        pattern = rest;
    }
    text + pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_between_percent_signs_are_arguments() {
        assert_eq!(fill("%2%%1%: 50% of %1% %x% %", &[&"%2%", &7]), "7%2%: 50% of %2% %x% %");
        assert_eq!(arguments_used("%3% 5% %12%").collect::<Vec<_>>(), [3, 12]);
    }
}
