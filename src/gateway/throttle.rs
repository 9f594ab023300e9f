//! The pause that all workers share while a provider is rate-limiting or overloaded.

use std::time::{Duration, Instant, SystemTime};

use http::HeaderMap;

/// The most that one request waits. The CLIs' own request timeouts start at five minutes.
pub const MAX_WAIT_PER_REQUEST: Duration = Duration::from_secs(280);
/// A provider is down if it has refused every request for this long, over several pauses.
const OUTAGE: Duration = Duration::from_secs(60);
const OUTAGE_ROUNDS: u32 = 3;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST_GUESS: Duration = Duration::from_secs(16);
const LONGEST: Duration = Duration::from_secs(86_400);

#[derive(Debug, Default)]
pub struct Throttle {
    until: Option<Instant>,
    /// When the current run of refusals began, and how many pauses it has caused.
    streak: Option<(Instant, u32)>,
}

impl Throttle {
    /// What is left of the pause.
    pub fn pause(&self, now: Instant) -> Duration {
        self.until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Starts or extends the pause. It lasts as long as the provider `asked`. Without such a
    /// request, each pause is twice as long as the last.
    pub fn refused(&mut self, now: Instant, asked: Option<Duration>) {
        let (since, mut rounds) = self.streak.unwrap_or((now, 0));
        // Requests that were in flight together are one round.
        if self.pause(now).is_zero() {
            rounds += 1;
        }
        let guess = SHORTEST.saturating_mul(2u32.saturating_pow(rounds)).min(LONGEST_GUESS);
        let wait = asked.unwrap_or(guess).clamp(SHORTEST, LONGEST);
        self.until = self.until.max(Some(now + wait));
        self.streak = Some((since, rounds));
    }

    /// Another answer is still arriving, so the provider is not down. The pauses go on growing.
    pub fn progressed(&mut self, now: Instant) {
        self.streak = self.streak.map(|(_, rounds)| (now, rounds));
    }

    pub fn served(&mut self) {
        self.streak = None;
    }

    pub fn is_outage(&self, now: Instant) -> bool {
        self.streak.is_some_and(|(since, rounds)| rounds > OUTAGE_ROUNDS && now - since >= OUTAGE)
    }
}

/// Reads `retry-after-ms`, or else `retry-after` as seconds or as a date.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let span =
        |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    span("retry-after-ms", 1e-3).or_else(|| span("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
        Some(date.duration_since(now).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pauses, in seconds, of a request that is refused until the throttle gives up.
    fn pauses(asked: Option<Duration>) -> Vec<f64> {
        let (mut throttle, mut now, mut pauses) = (Throttle::default(), Instant::now(), Vec::new());
        loop {
            throttle.refused(now, asked);
            if throttle.is_outage(now) {
                return pauses;
            }
            pauses.push(throttle.pause(now).as_secs_f64());
            now += throttle.pause(now);
        }
    }

    #[test]
    fn refusals_back_off_and_become_an_outage_after_a_minute() {
        assert_eq!(pauses(None), [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 16.0, 16.0]);
        assert_eq!(pauses(Some(Duration::from_secs(60))), [60.0; 3]);
        assert_eq!(pauses(Some(Duration::ZERO)), [0.25; 240]);
    }

    #[test]
    fn workers_refused_together_share_the_longest_pause() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        (0..20).for_each(|_| throttle.refused(now, None));
        assert_eq!(throttle.pause(now), Duration::from_millis(500));
        throttle.refused(now, Some(Duration::MAX));
        throttle.refused(now, Some(Duration::from_secs(1)));
        assert_eq!(throttle.pause(now), LONGEST);
    }

    #[test]
    fn a_provider_that_serves_someone_is_not_down() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        for minute in 0..9 {
            let now = start + OUTAGE * minute;
            throttle.refused(now, None);
            assert!(!throttle.is_outage(now));
            throttle.served();
        }
    }

    #[test]
    fn a_provider_is_not_down_while_a_long_answer_arrives() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        for minute in 0..9 {
            let now = start + OUTAGE * minute;
            throttle.progressed(now);
            throttle.refused(now + OUTAGE / 2, None);
            assert!(!throttle.is_outage(now + OUTAGE / 2));
        }
        assert!(throttle.is_outage(start + OUTAGE * 9));
    }

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        let now = httpdate::parse_http_date("Fri, 25 Dec 2026 12:00:00 GMT").unwrap();
        for (name, value, seconds) in [
            ("retry-after", "3", Some(3.0)),
            ("retry-after", "0.5", Some(0.5)),
            ("retry-after-ms", "1500", Some(1.5)),
            ("retry-after", "Fri, 25 Dec 2026 12:00:07 GMT", Some(7.0)),
            ("retry-after", "Fri, 25 Dec 2026 11:00:00 GMT", Some(0.0)),
            ("retry-after", "-1", None),
            ("retry-after", "NaN", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(
                retry_after(&headers, now).map(|wait| wait.as_secs_f64()),
                seconds,
                "{value}"
            );
        }
    }
}
