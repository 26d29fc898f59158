//! Planning: from a model and a quantizer to a policy.
