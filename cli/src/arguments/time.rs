//! Times on the command line.

use std::time::Duration;

/// A bare number is in seconds, as for `timeout`.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a time above 0, such as 10s, 500ms or 2m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_units_and_fractions() {
        for text in ["1.5", "1.5s", "1500ms", "1s 500ms"] {
            assert_eq!(parse(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        for text in ["", "0", "0s", "-1", "nan", "inf", "soon", "1e400"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
