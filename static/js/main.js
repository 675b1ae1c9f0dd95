import { startActions } from "./actions.js";
import { startImporting } from "./importing.js";
import { startKeys } from "./keys.js";
import { startLive } from "./live.js";
import { startNavigation } from "./navigation.js";
import { startPreferences } from "./preferences.js";
import { startSearch } from "./search.js";
import { startReview } from "./review.js";

startNavigation();
startLive();
startKeys();
startSearch();
startActions();
startImporting();
startPreferences();
startReview();
