//! Character 4-grams of a text's first words, and its marks and emoji. They join a word's forms, and survive typos.

use super::prelude::*;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::views::*;
use serde::{Deserialize, Serialize};

const FIRST_TOKENS: usize = 400;
const PENALTY: f64 = 1.0;

pub(super) struct Pieces;

impl Expert for Pieces {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Pieces
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_texts
    }

    fn standing(&self) -> Standing {
        Standing { anchor_weight: 0.3, is_costly: true, ..Standing::OPTIONAL }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(fit_view(PENALTY, |_| Ok(PiecesView)))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<ViewRidge<PiecesView>>(section)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct PiecesView;

impl View for PiecesView {
    const NEEDS: Needs = Needs::TEXT;

    fn groups(&self) -> Vec<Group> {
        vec![Group { slots: HASHED_SLOTS, weighting: Weighting::TfIdf, length: 1.0 }]
    }

    /// Menus are left out, as they are the same on all pages of a site.
    #[inline]
    fn terms(&self, point: &Evidence, mut emit: impl FnMut(Term, &dyn Fn() -> Reason)) {
        let Some(kept) = point.text else { return };
        let mut left = FIRST_TOKENS;
        let mut visit = |token: Token| {
            let reason = || Reason::Feature(format!("“{}”", token.text.to_lowercase()));
            let mut emit_window =
                |window: u128| emit(Term::once(0, mix((window >> 64) as u64, window as u64)), &reason);
            match token.kind {
                TokenKind::Digits | TokenKind::LineBreak => {}
                TokenKind::Mark | TokenKind::Ideograph => token.folded().map(u128::from).for_each(emit_window),
                TokenKind::Letters => {
                    // The last four characters, 32 bits each, with the word's ends marked.
                    let mut window = u128::from('<');
                    for (position, character) in token.folded().enumerate() {
                        window = window << 32 | u128::from(character);
                        if position >= 2 {
                            emit_window(window);
                        }
                    }
                    emit_window(window << 32 | u128::from('>'));
                }
            }
            left -= 1;
            left > 0
        };
        [kept.title.as_str()].into_iter().chain(kept.prose()).all(|block| each_token(block, &mut visit));
    }
}
