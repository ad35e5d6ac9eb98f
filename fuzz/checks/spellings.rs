//! Values as people type them: what is accepted is the same once it is printed or stored. And `Range` headers.

use super::Choices;
use crate::cli::input::{Range, Source};
use crate::http::download::wanted_range;
use crate::model::{MaxErrors, OnDuplicate, Phase, Rate, Size, Span, Timestamp};
use axum::http::{HeaderMap, HeaderValue, header::RANGE};
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt::Debug, str::FromStr};

/// The first byte chooses the kind of value, and the rest spell it.
pub fn check(data: &[u8]) {
    let mut choices = Choices(data);
    let kinds = [
        survives::<Span>,
        survives::<Rate>,
        survives::<Size>,
        survives::<Timestamp>,
        survives::<MaxErrors>,
        survives::<OnDuplicate>,
        survives::<Phase>,
        range_of_numbers,
        range_of_bytes,
    ];
    choices.one_of(&kinds)(&choices.text());
}

fn survives<T: FromStr + Serialize + DeserializeOwned + PartialEq + Debug>(text: &str) {
    let Ok(value) = text.parse::<T>() else { return };
    assert_eq!(serde_json::from_value::<T>(serde_json::json!(value)).unwrap(), value, "{text:?}, once printed");
    assert_eq!(rmp_serde::from_slice::<T>(&rmp_serde::to_vec(&value).unwrap()).unwrap(), value, "{text:?}, stored");
}

fn range_of_numbers(text: &str) {
    let Ok(range) = text.parse::<Range>() else { return };
    let first_items = |range| Source::Range(range).open(&[]).unwrap().items.take(4).flatten().collect::<Vec<_>>();
    let items = first_items(range);
    assert_eq!(first_items(range.to_string().parse().unwrap()), items);
    let numbers: Vec<i128> = items.iter().map(|item| str::from_utf8(item).unwrap().parse().unwrap()).collect();
    assert!(!numbers.is_empty() && numbers.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1));
}

fn range_of_bytes(text: &str) {
    let Ok(asked) = HeaderValue::from_str(&format!("bytes={text}")) else { return };
    let headers = HeaderMap::from_iter([(RANGE, asked)]);
    for size in [0, 1, 100, u64::MAX] {
        assert!(wanted_range(&headers, size).is_none_or(|range| range.end <= size));
    }
}
