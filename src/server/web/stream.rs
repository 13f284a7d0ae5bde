//! Answers that grow with the cluster, written piece by piece as their reader takes them.
//!
//! Each piece comes from the view of its moment, so a slow reader keeps no old view alive.

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::call::Call;
use super::refusal::{Answer, Refusal};
use super::shapes;
use crate::server::view::View;

/// An answer that is no longer than this is sent whole, with its length.
const FIRST_PIECE: usize = 256 << 10;
const LATER_PIECE: usize = 48 << 10;

/// Knows how far an answer has come.
pub(super) trait Writer: Send + 'static {
    /// Appends the next item. Returns whether more will follow.
    fn write_next(&mut self, call: &Call, view: &View, text: &mut String) -> bool;
}

/// `{"outer":{"inner":[..]}}`, or `{"outer":{}}` for no items. Without `outer` it is the inner object.
struct List<T, F> {
    outer: Option<&'static str>,
    inner: &'static str,
    items: std::vec::IntoIter<T>,
    describe: F,
    has_begun: bool,
    has_items: bool,
}

impl Call {
    pub(super) async fn stream<W: Writer>(
        self,
        begin: impl FnOnce(&Self, &View) -> Result<W, Refusal> + Send + 'static,
    ) -> Answer {
        let (first, rest) = self.piece(begin, FIRST_PIECE).await?;
        let Some((call, writer)) = rest else { return Ok(shapes::respond(first)) };
        let first = call.site.requests.post(first)?;
        let later = stream::try_unfold(Some((call, writer)), async |rest: Option<(Self, W)>| {
            let Some((call, writer)) = rest else { return Ok::<_, Refusal>(None) };
            let site = call.site.clone();
            let (piece, rest) = call.piece(|_, _| Ok(writer), LATER_PIECE).await?;
            Ok(Some((site.requests.post(piece)?, rest)))
        });
        Ok(shapes::respond(Body::from_stream(stream::iter([Ok(first)]).chain(later))))
    }

    /// `select` names the items. One that `describe` no longer finds is left out.
    pub(super) async fn list<T: Send + 'static>(
        self,
        (outer, inner): (Option<&'static str>, &'static str),
        select: impl FnOnce(&Self, &View) -> Result<Vec<T>, Refusal> + Send + 'static,
        describe: impl Fn(&Self, &View, T) -> Option<Value> + Send + 'static,
    ) -> Answer {
        self.stream(move |call, view| {
            let items = select(call, view)?.into_iter();
            Ok(List { outer, inner, items, describe, has_begun: false, has_items: false })
        })
        .await
    }

    /// The next piece, and what writes the rest unless that was all.
    async fn piece<W: Writer>(
        self,
        writer: impl FnOnce(&Self, &View) -> Result<W, Refusal> + Send + 'static,
        size: usize,
    ) -> Result<(Bytes, Option<(Self, W)>), Refusal> {
        let (site, manager) = (self.site.clone(), self.manager.clone());
        let build = move |view: &View| {
            let (mut writer, mut text, mut has_more) = (writer(&self, view)?, String::new(), true);
            while has_more && text.len() < size {
                has_more = writer.write_next(&self, view, &mut text);
            }
            Ok((
                text.into_boxed_str().into_boxed_bytes().into(),
                has_more.then_some((self, writer)),
            ))
        };
        site.requests.build(&manager, build).await
    }
}

impl<T, F> Writer for List<T, F>
where
    T: Send + 'static,
    F: Fn(&Call, &View, T) -> Option<Value> + Send + 'static,
{
    fn write_next(&mut self, call: &Call, view: &View, text: &mut String) -> bool {
        if !std::mem::replace(&mut self.has_begun, true) {
            text.extend(self.outer.map(|outer| format!(r#"{{"{outer}":"#)));
            text.push('{');
        }
        let Some(item) = self.items.next() else {
            text.push_str(if self.has_items { "]}" } else { "}" });
            text.extend(self.outer.map(|_| '}'));
            return false;
        };
        if let Some(row) = (self.describe)(call, view, item) {
            match std::mem::replace(&mut self.has_items, true) {
                true => text.push(','),
                false => text.push_str(&format!(r#""{}":["#, self.inner)),
            }
            text.push_str(&shapes::text(row));
        }
        true
    }
}
