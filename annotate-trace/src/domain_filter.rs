//! A list that chooses domains, as in `ANNOTATE_DOMAINS`.

use crate::text::lower_case;

/// The domains to keep, and those to drop.
#[derive(Clone, Debug, PartialEq)]
pub struct DomainFilter {
    kept: Vec<Rule>,
    dropped: Vec<Rule>,
}

/// A domain's name, or with a trailing `*` the start of one.
#[derive(Clone, Debug, PartialEq)]
struct Rule(String);

impl DomainFilter {
    /// It decides nothing.
    pub const NONE: Self = Self {
        kept: Vec::new(),
        dropped: Vec::new(),
    };

    /// Reads a list with commas. The error says what was expected.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut filter = Self::NONE;
        for item in text.split(',').map(str::trim).filter(|s| !s.is_empty()) {
            let (rules, rule) = match item.strip_prefix('-') {
                Some(rule) => (&mut filter.dropped, rule.trim_start()),
                None => (&mut filter.kept, item),
            };
            if rule.is_empty() || rule.strip_suffix('*').unwrap_or(rule).contains('*') {
                return Err(
                    "expected a list of NAME, PREFIX*, -NAME or -PREFIX*, with commas".to_owned(),
                );
            }
            rules.push(Rule(rule.to_owned()));
        }
        Ok(filter)
    }

    /// Whether the domain is heard, or `None` if that is left to the program. Dropping wins.
    pub fn decide(&self, domain: &str) -> Option<bool> {
        self.decide_any([domain].into_iter())
    }

    /// The same for a domain that has several names.
    pub fn decide_any<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<bool> {
        let matches = |rule: &Rule| names.clone().any(|name| rule.matches(name));
        let any_matches = |rules: &[Rule]| rules.iter().any(matches);
        if any_matches(&self.dropped) {
            return Some(false);
        }
        (!self.kept.is_empty()).then(|| any_matches(&self.kept))
    }

    /// A line for each rule that matched none of the `used` domains and seems to be a mistake.
    ///
    /// Only the run can tell, since a domain may well be called `io -net`. To drop a domain that
    /// the program does not use is no mistake in itself.
    pub fn complaints(&self, setting: &str, used: &[&str]) -> Vec<String> {
        let kept = self.kept.iter().map(|rule| ("keeps", rule, true));
        let dropped = self.dropped.iter().map(|rule| ("drops", rule, false));
        let mut lines = Vec::new();
        for (verb, rule, must_match) in kept.chain(dropped) {
            if used.iter().any(|domain| rule.matches(domain)) {
                continue;
            }
            let advice = if resembles_any(&rule.0, used) {
                " (names are matched exactly)"
            } else if resembles_list(&rule.0, used) {
                " (only commas separate names)"
            } else if must_match {
                ""
            } else {
                continue;
            };
            lines.push(format!(
                "{setting} {verb} {:?}, which matched no domain{advice}; this process used {used:?}",
                rule.0
            ));
        }
        lines
    }
}

/// Whether the rule would match a domain, but for its case, quotes or a stray `-`.
fn resembles_any(rule: &str, domains: &[&str]) -> bool {
    let rule = rule.trim_matches(['"', '\'']).trim_start_matches('-');
    let rule = Rule(lower_case(rule.as_ref()));
    let matches = |domain: &&str| rule.matches(&lower_case(domain.as_ref()));
    domains.iter().any(matches)
}

/// Whether the rule looks like several, with something other than commas between them.
fn resembles_list(rule: &str, domains: &[&str]) -> bool {
    let words = || rule.split(|it: char| it.is_whitespace() || it == '|' || it == ':');
    rule.contains(';')
        || words().skip(1).any(|word| word.starts_with('-'))
        || words().all(|word| word.is_empty() || resembles_any(word, domains))
}

impl Rule {
    fn matches(&self, domain: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => domain.starts_with(prefix),
            None => domain == self.0,
        }
    }
}
