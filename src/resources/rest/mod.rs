//! What plain REST types have in common, so that each is a short declaration.
