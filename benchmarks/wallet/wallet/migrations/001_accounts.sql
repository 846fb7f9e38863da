CREATE TABLE accounts (
    id serial PRIMARY KEY,
    owner text NOT NULL,
    balance bigint NOT NULL
);

CREATE TABLE transfers (
    id serial PRIMARY KEY,
    source integer NOT NULL REFERENCES accounts,
    target integer NOT NULL REFERENCES accounts,
    amount bigint NOT NULL CHECK (amount > 0),
    made timestamptz NOT NULL DEFAULT now()
);
