-- With this extension, a mirror's vector columns get the type vector(n). Without it they are arrays.
create extension if not exists vector;
