//! `ANNOTATE_DOMAINS`: which domains are heard.

use std::fmt;

#[derive(Debug, PartialEq)]
pub(crate) struct DomainFilter {
    kept: Vec<Rule>,
    dropped: Vec<Rule>,
}

/// A domain's name, or with a trailing `*` the start of one.
#[derive(Debug, PartialEq)]
pub(crate) struct Rule(String);

impl DomainFilter {
    pub(super) const NONE: Self = Self {
        kept: Vec::new(),
        dropped: Vec::new(),
    };

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut filter = Self::NONE;
        for item in text.split(',').map(str::trim).filter(|s| !s.is_empty()) {
            let (rules, rule) = match item.strip_prefix('-') {
                Some(rule) => (&mut filter.dropped, rule.trim_start()),
                None => (&mut filter.kept, item),
            };
            if rule.is_empty() || rule.strip_suffix('*').unwrap_or(rule).contains('*') {
                return Err("expected a list of NAME, PREFIX*, -NAME or -PREFIX*".to_owned());
            }
            rules.push(Rule(rule.to_owned()));
        }
        Ok(filter)
    }

    /// Whether the domain is heard, or `None` if that is left to the program. Dropping wins.
    pub(crate) fn decide(&self, domain: &str) -> Option<bool> {
        let any_matches = |rules: &[Rule]| rules.iter().any(|rule| rule.matches(domain));
        if any_matches(&self.dropped) {
            return Some(false);
        }
        (!self.kept.is_empty()).then(|| any_matches(&self.kept))
    }

    pub(crate) fn kept(&self) -> &[Rule] {
        &self.kept
    }
}

impl Rule {
    pub(crate) fn matches(&self, domain: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => domain.starts_with(prefix),
            None => domain == self.0,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.0)
    }
}
