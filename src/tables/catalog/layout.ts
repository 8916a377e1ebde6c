export const TABLES_PREFIX = "tables/";
