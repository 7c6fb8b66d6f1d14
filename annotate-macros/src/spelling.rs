//! Finds the word that a typo was meant to be.

/// The candidate that the fewest edits turn `typo` into, if it is close enough to be plausible.
pub(crate) fn nearest<'a>(
    typo: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typo: Vec<char> = typo.to_lowercase().chars().collect();
    let scored = candidates
        .into_iter()
        .map(|word| (edits(&typo, word), word));
    let (distance, word) = scored.min_by_key(|&(distance, _)| distance)?;
    (distance <= word.len().max(typo.len()) / 2).then_some(word)
}

/// The Levenshtein distance.
fn edits(from: &[char], to: &str) -> usize {
    let mut row: Vec<usize> = (0..=from.len()).collect();
    for wanted in to.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, &found) in from.iter().enumerate() {
            let replaced = diagonal + usize::from(found != wanted);
            diagonal = row[at + 1];
            row[at + 1] = replaced.min(diagonal + 1).min(row[at] + 1);
        }
    }
    row[from.len()]
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_what_is_close() {
        let nearest = |typo| nearest(typo, ["domain", "name", "color", "category"]);
        assert_eq!(nearest("colour"), Some("color"));
        assert_eq!(nearest("Domian"), Some("domain"));
        assert_eq!(nearest("nmae"), Some("name"));
        assert_eq!(nearest("level"), None);
        assert_eq!(nearest(""), None);
    }
}
