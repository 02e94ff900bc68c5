\restrict QQX9890Ww55IjXz7TJI4qudbPedcKU3da5gU62Mi3l6oRGATI1NrzU0ZewRmF4o
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._graphfeed_sinks (
    sink text NOT NULL,
    format integer NOT NULL,
    owner text NOT NULL,
    checkpoint text,
    state text NOT NULL,
    delivered_at timestamp with time zone
);
CREATE TABLE public.docs (
    id bigint NOT NULL,
    text text,
    at timestamp without time zone,
    at_ns smallint
);
COPY public._graphfeed_sinks (sink, format, owner, checkpoint, state, delivered_at) FROM stdin;
sync.docs	1	f3479530-cc5a-441c-857d-a955631a25f7	{"format":1,"phase":"stream","cursor":"eyJ2IjoxLCJ1c2UiOiJjdXJzb3IiLCJzb3VyY2UiOiJ0akxBRk5MZ2o4NSIsImJyYW5jaCI6IkRXNUFlZU5uQS12IiwibGlmZSI6IjAiLCJrZXkiOiJfSlNhVGF4ckIzMCIsImZpbHRlciI6Ild1RmlXMGlMT1RVIiwiYXQiOlsidjEtMGQwMDY4NDhkMDdhIiwxXX3B9io07b4"}	{"tables":[{"typeId":"lXt8XR8mK2ckSCDVs_C4cn_iAJQlmKNWUW6VEXxJDmw","kind":"node","typeName":"docs","name":"docs","columns":[{"name":"id","holds":".id","suffix":"","type":"bigint"},{"name":"text","holds":".text","suffix":"","type":"text"},{"name":"at","holds":".at","suffix":"","type":"timestamp without time zone"},{"name":"at_ns","holds":".at","suffix":"_ns","type":"smallint"}],"key":["id"]}],"files":[["docs","26072"]]}	2026-12-30 11:43:22.878662+00
\.
COPY public.docs (id, text, at, at_ns) FROM stdin;
1	a	1970-01-01 00:00:00	1
2	b	1970-01-01 00:00:00.000001	1
\.
ALTER TABLE ONLY public._graphfeed_sinks
    ADD CONSTRAINT _graphfeed_sinks_pkey PRIMARY KEY (sink);
ALTER TABLE ONLY public.docs
    ADD CONSTRAINT graphfeed_c6687deab0d82d3e_6d1624b51427 PRIMARY KEY (id);
\unrestrict QQX9890Ww55IjXz7TJI4qudbPedcKU3da5gU62Mi3l6oRGATI1NrzU0ZewRmF4o
