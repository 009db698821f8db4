type word = bv32;

function {:bvbuiltin "bvuge"} at_least(word, word): bool;

axiom (forall a, b: word :: {larger(a, b)} at_least(larger(a, b), a) && at_least(larger(a, b), b));
