//! What a message carries. Folded memory holds garbage, so a message leaves that out.

use bytes::Bytes;

#[derive(Clone, Debug)]
pub enum Contents {
    Whole(Bytes),
    Folded(Folded),
}

#[derive(Clone, Debug)]
pub struct Folded {
    /// The size of the whole message.
    pub bytes: usize,
    /// The pieces that are not folded, each after its offset and its length.
    pub kept: Bytes,
}

impl Contents {
    /// The size of the whole message.
    #[inline]
    pub fn bytes(&self) -> usize {
        match self {
            Self::Whole(data) => data.len(),
            Self::Folded(folded) => folded.bytes,
        }
    }

    #[inline]
    pub fn carried(&self) -> &Bytes {
        let (Self::Whole(data) | Self::Folded(Folded { kept: data, .. })) = self;
        data
    }
}

impl<Data: Into<Bytes>> From<Data> for Contents {
    #[inline]
    fn from(data: Data) -> Self {
        Self::Whole(data.into())
    }
}

impl Folded {
    pub fn new(bytes: usize, pieces: &[(usize, Vec<u8>)]) -> Self {
        let mut kept = Vec::new();
        for (offset, data) in pieces {
            kept.extend(
                [*offset as u64, data.len() as u64]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            );
            kept.extend(data);
        }
        Self {
            bytes,
            kept: kept.into(),
        }
    }

    pub fn pieces(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut rest = &self.kept[..];
        std::iter::from_fn(move || {
            let mut number =
                || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?) as usize);
            let (offset, length) = (number()?, number()?);
            Some((offset, rest.split_off(..length)?))
        })
    }
}
