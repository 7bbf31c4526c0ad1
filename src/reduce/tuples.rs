//! Several reducers in one pass.

use super::band::Band;
use super::reducer::{Needs, Outline, Reducer};
use crate::error::Result;

/// Makes a tuple of reducers with one type of pixel a reducer, whose result is the tuple of theirs.
macro_rules! tuple_of_reducers {
    ($($Other:ident $at:tt),+) => {
        impl<A: Reducer, $($Other: Reducer<Pixel = A::Pixel>),+> Reducer for (A, $($Other),+) {
            type Pixel = A::Pixel;
            type Worker = (A::Worker, $($Other::Worker),+);
            type Partial = (A::Partial, $($Other::Partial),+);
            type Total = (A::Total, $($Other::Total),+);
            type Output = (A::Output, $($Other::Output),+);

            fn needs(&self) -> Needs {
                self.0.needs()$(.and(self.$at.needs()))+
            }

            fn start(&mut self, outline: &Outline) -> Result<Self::Total> {
                Ok((self.0.start(outline)?, $(self.$at.start(outline)?),+))
            }

            fn add(&self, worker: &mut Self::Worker, partial: &mut Self::Partial, band: &Band<A::Pixel>) -> Result<()> {
                self.0.add(&mut worker.0, &mut partial.0, band)?;
                $(self.$at.add(&mut worker.$at, &mut partial.$at, band)?;)+
                Ok(())
            }

            fn bytes_of(&self, partial: &Self::Partial) -> Option<usize> {
                [self.0.bytes_of(&partial.0), $(self.$at.bytes_of(&partial.$at)),+].into_iter().flatten().reduce(|a, b| a + b)
            }

            fn merge(&self, total: &mut Self::Total, partial: Self::Partial) -> Result<()> {
                self.0.merge(&mut total.0, partial.0)?;
                $(self.$at.merge(&mut total.$at, partial.$at)?;)+
                Ok(())
            }

            fn finish(self, total: Self::Total, outline: &Outline) -> Result<Self::Output> {
                Ok((self.0.finish(total.0, outline)?, $(self.$at.finish(total.$at, outline)?),+))
            }
        }
    };
}

tuple_of_reducers!(B 1);
tuple_of_reducers!(B 1, C 2);
tuple_of_reducers!(B 1, C 2, D 3);
