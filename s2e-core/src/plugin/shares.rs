//! What the instances of one plugin in several workers have left, and how their summaries add up.

use std::path::{Path, PathBuf};

use super::{Json, json};

/// What [`Plugin::gather`](super::Plugin::gather) makes one result of.
pub struct Shares<'a> {
    /// The run's output folder. It has the files of the instance that ran first, or those of an earlier gathering.
    pub folder: &'a Path,
    /// The numbered folders of the other instances. That of a worker that died has only what was flushed.
    pub parts: &'a [PathBuf],
    /// The last summary of each instance.
    pub summaries: Vec<Json>,
}

impl Shares<'_> {
    /// The summaries as one: numbers are added, lists are joined, and objects are summed key by key. Of anything else,
    /// the first that is not null stays.
    pub fn sum(&self) -> Option<Json> {
        self.summaries.iter().cloned().reduce(sum)
    }
}

fn sum(first: Json, second: Json) -> Json {
    match (first, second) {
        (Json::Number(a), Json::Number(b)) => {
            let exact = a.as_i128().zip(b.as_i128()).and_then(|(a, b)| serde_json::Number::from_i128(a + b));
            exact.map_or_else(|| json!(a.as_f64().zip(b.as_f64()).map(|(a, b)| a + b)), Json::Number)
        }
        (Json::Array(a), Json::Array(b)) => a.into_iter().chain(b).collect(),
        (Json::Object(mut all), Json::Object(more)) => {
            for (key, value) in more {
                let known = all.entry(key).or_insert(Json::Null);
                *known = sum(known.take(), value);
            }
            Json::Object(all)
        }
        (Json::Null, only) | (only, _) => only,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_add_up_key_by_key() {
        let first = json!({ "calls": { "f": 1, "g": -2 }, "time": 0.5, "seen": [1], "mode": "a" });
        let second = json!({ "calls": { "g": 5, "h": 1 }, "time": 1, "seen": [2], "mode": "a" });
        let expected = json!({ "calls": { "f": 1, "g": 3, "h": 1 }, "time": 1.5, "seen": [1, 2], "mode": "a" });
        assert_eq!(sum(first, second), expected);
    }
}
