export { type FetchPageOptions, fetchPageTool, type Page } from './fetch-page.js';
export { type FileToolOptions, listFilesTool, readFileTool, writeFileTool } from './files.js';
export { type HttpActionOptions, httpAction } from './http-action.js';
export { type SearchResult, type WebSearchOptions, webSearchTool } from './web-search.js';
