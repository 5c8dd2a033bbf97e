PRAGMA application_id = 1178750032;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE deliveries (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    channel TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'waiting',
    PRIMARY KEY (event, channel)
) WITHOUT ROWID;
INSERT INTO "deliveries" VALUES(1,'team','waiting');
INSERT INTO "deliveries" VALUES(2,'team','waiting');
CREATE TABLE events (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    monitor TEXT NOT NULL REFERENCES monitors (id) ON DELETE CASCADE,
    remote INTEGER NOT NULL,
    at REAL NOT NULL,
    -- Told only because the monitor tells every time.
    is_routine INTEGER NOT NULL,
    is_read INTEGER NOT NULL DEFAULT 0,
    event TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,'monitor_5aea43369791',0,1.80000065834888696671e+09,0,0,'{"event_id":"event_6a99d2c2da30","monitor_id":"monitor_5aea43369791","at":"2027-01-15T08:10:58.348Z","kind":"alert","label":"monitored","title":"FAILED","text":"The job failed.","quoted":["Seen: \"failed\"","{\"status\": \"failed\"}"],"stop_reason":"terminal_failure","outcome":"failure","link":"http://127.0.0.1:43355/jobs/42","loop_id":"loop_879408b2a06f"}');
INSERT INTO "events" VALUES(2,'monitor_5aea43369791',0,1.80000245834888696671e+09,0,0,'{"event_id":"event_cd5f8d52313d","monitor_id":"monitor_5aea43369791","at":"2027-01-15T08:40:58.348Z","kind":"recovered","label":"monitored","title":"RECOVERED","text":"It passes again.","quoted":["Seen: \"done\""],"stop_reason":"condition_met","outcome":"success","link":"http://127.0.0.1:43355/jobs/42","loop_id":"loop_dd1582b3b8e8"}');
CREATE TABLE evictions (owner TEXT NOT NULL, loop INTEGER NOT NULL, fence INTEGER NOT NULL);
CREATE TABLE failing_channels (
    channel TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    retry_at REAL NOT NULL,
    error TEXT NOT NULL
);
INSERT INTO "failing_channels" VALUES('team',11,1800002882.5,'The secret UNSET_HOOK is not set. Set UNSET_HOOK where fable-loop runs, or name its source under [secrets] in config.toml');
CREATE TABLE iterations (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    n INTEGER NOT NULL,
    is_news INTEGER NOT NULL,
    is_error INTEGER NOT NULL,
    iteration TEXT NOT NULL,
    PRIMARY KEY (loop, n)
) WITHOUT ROWID;
INSERT INTO "iterations" VALUES(1,1,1,0,'{"n":1,"at":1800000000.001,"state":"queued","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(1,2,1,1,'{"n":2,"at":1800000002.0043976,"state":"","transport":"HTTP 503","classification":"retryable_error","next_wait_seconds":3.445,"wait_reason":"error_backoff","detail":"The server could not answer."}');
INSERT INTO "iterations" VALUES(1,3,1,1,'{"n":3,"at":1800000005.4495401,"state":"","transport":"HTTP 429","classification":"retryable_error","next_wait_seconds":7.897,"wait_reason":"error_backoff","detail":"Rate limited."}');
INSERT INTO "iterations" VALUES(1,4,1,0,'{"n":4,"at":1800000013.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(1,5,1,0,'{"n":5,"at":1800000015.3468869,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(2,1,1,0,'{"n":1,"at":1800000015.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(2,2,1,0,'{"n":2,"at":1800000017.3468869,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(3,1,1,0,'{"n":1,"at":1800000017.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":5.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(3,2,0,0,'{"n":2,"at":1800000022.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":5.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(3,3,0,0,'{"n":3,"at":1800000027.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":5.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(3,4,0,0,'{"n":4,"at":1800000032.3468869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":4.75,"wait_reason":"last_look"}');
INSERT INTO "iterations" VALUES(3,5,0,0,'{"n":5,"at":1800000037.0968869,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":0.25,"wait_reason":"deadline"}');
INSERT INTO "iterations" VALUES(4,1,1,0,'{"n":1,"at":1800000037.3468869,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":0.0,"wait_reason":"back_to_back","seconds":0.0}');
INSERT INTO "iterations" VALUES(4,2,1,0,'{"n":2,"at":1800000037.3468869,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":0.0,"wait_reason":"back_to_back","seconds":0.0,"signature":"s2e9a7b88934"}');
INSERT INTO "iterations" VALUES(4,3,1,0,'{"n":3,"at":1800000037.3468869,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":null,"wait_reason":null,"seconds":0.0}');
INSERT INTO "iterations" VALUES(5,1,1,0,'{"n":1,"at":1800000037.3468869,"state":"0 of 1 check done","transport":"HTTP 200","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,2,1,0,'{"n":2,"at":1800000040.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,3,0,0,'{"n":3,"at":1800000043.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,4,0,0,'{"n":4,"at":1800000046.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,5,0,0,'{"n":5,"at":1800000049.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,6,0,0,'{"n":6,"at":1800000052.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,7,0,0,'{"n":7,"at":1800000055.3468869,"state":"0 of 1 check done","transport":"HTTP 304","classification":"pending","next_wait_seconds":3.0,"wait_reason":"interval","progress":"1 in_progress"}');
INSERT INTO "iterations" VALUES(5,8,1,0,'{"n":8,"at":1800000058.3468869,"state":"1 failed","transport":"HTTP 304","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null,"progress":"1 failure"}');
INSERT INTO "iterations" VALUES(7,1,1,0,'{"n":1,"at":1800000058.502,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(8,1,1,0,'{"n":1,"at":1800000658.348887,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(9,1,1,0,'{"n":1,"at":1800001258.348887,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(10,1,1,0,'{"n":1,"at":1800001858.348887,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(11,1,1,0,'{"n":1,"at":1800002458.348887,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(12,1,1,0,'{"n":1,"at":1800002458.546887,"state":"0 of 2 succeeded","transport":"read","classification":"pending","next_wait_seconds":2.5,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(12,2,1,0,'{"n":2,"at":1800002460.5469868,"state":"1 of 2 succeeded","transport":"read","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(13,1,1,0,'{"n":1,"at":1800002458.546887,"state":"done","transport":"HTTP 200","classification":"success","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(14,1,1,0,'{"n":1,"at":1800002458.546887,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(14,2,1,0,'{"n":2,"at":1800002460.546887,"state":"failed","transport":"HTTP 200","classification":"terminal_failure","next_wait_seconds":null,"wait_reason":null}');
INSERT INTO "iterations" VALUES(18,1,1,0,'{"n":1,"at":1800002460.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(18,2,0,0,'{"n":2,"at":1800002462.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(18,3,0,0,'{"n":3,"at":1800002464.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(18,4,0,0,'{"n":4,"at":1800002466.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(18,5,0,0,'{"n":5,"at":1800002468.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
INSERT INTO "iterations" VALUES(18,6,0,0,'{"n":6,"at":1800002470.5469868,"state":"running","transport":"HTTP 200","classification":"pending","next_wait_seconds":2.0,"wait_reason":"interval"}');
CREATE TABLE journal (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    events TEXT NOT NULL,
    PRIMARY KEY (loop, seq)
) WITHOUT ROWID;
INSERT INTO "journal" VALUES(1,3,'[[1800000000.001,"Start",{"seed":2399300763,"usual":[],"floor_until":0.0,"baseline":""}],[1800000000.001,"Wake",{"on_request":false}],[1800000000.001,"Charge",{}]]');
INSERT INTO "journal" VALUES(1,4,'[[1800000000.0043976,"Observed",{"classification":"pending","state":"queued","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(1,6,'[[1800000002.0043976,"Wake",{"on_request":false}],[1800000002.0043976,"Charge",{}]]');
INSERT INTO "journal" VALUES(1,7,'[[1800000002.0043976,"Observed",{"classification":"retryable_error","transport":"HTTP 503","detail":"The server could not answer.","reached":false}]]');
INSERT INTO "journal" VALUES(1,9,'[[1800000005.4495401,"Wake",{"on_request":false}],[1800000005.4495401,"Charge",{}]]');
INSERT INTO "journal" VALUES(1,10,'[[1800000005.4495401,"Observed",{"classification":"retryable_error","transport":"HTTP 429","detail":"Rate limited.","wait_at_least":7.0,"reached":false}]]');
INSERT INTO "journal" VALUES(1,12,'[[1800000013.3468869,"Wake",{"on_request":false}],[1800000013.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(1,13,'[[1800000013.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(1,15,'[[1800000015.3468869,"Wake",{"on_request":false}],[1800000015.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(1,16,'[[1800000015.3468869,"Observed",{"classification":"success","state":"done","transport":"HTTP 200","result":"{\"status\": \"done\"}"}]]');
INSERT INTO "journal" VALUES(2,3,'[[1800000015.3468869,"Start",{"seed":1946265999,"usual":[],"floor_until":0.0,"baseline":""}],[1800000015.3468869,"Wake",{"on_request":false}],[1800000015.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(2,4,'[[1800000015.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(2,6,'[[1800000017.3468869,"Wake",{"on_request":false}],[1800000017.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(2,7,'[[1800000017.3468869,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(3,3,'[[1800000017.3468869,"Start",{"seed":598576707,"usual":[],"floor_until":0.0,"baseline":""}],[1800000017.3468869,"Wake",{"on_request":false}],[1800000017.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(3,4,'[[1800000017.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(3,6,'[[1800000022.3468869,"Wake",{"on_request":false}],[1800000022.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(3,7,'[[1800000022.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(3,9,'[[1800000027.3468869,"Wake",{"on_request":false}],[1800000027.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(3,10,'[[1800000027.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(3,12,'[[1800000032.3468869,"Wake",{"on_request":false}],[1800000032.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(3,13,'[[1800000032.3468869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(3,15,'[[1800000037.0968869,"Wake",{"on_request":false}],[1800000037.0968869,"Charge",{}]]');
INSERT INTO "journal" VALUES(3,16,'[[1800000037.0968869,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(3,17,'[[1800000037.3468869,"Wake",{"on_request":false}]]');
INSERT INTO "journal" VALUES(4,3,'[[1800000037.3468869,"Start",{"seed":3081262092,"usual":[],"floor_until":0.0,"baseline":""}],[1800000037.3468869,"Wake",{"on_request":false}],[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(4,4,'[[1800000037.3468869,"Observed",{"classification":"success","state":"done","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(4,6,'[[1800000037.3468869,"Wake",{"on_request":false}],[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(4,7,'[[1800000037.3468869,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200","failure":"s2e9a7b88934"}]]');
INSERT INTO "journal" VALUES(4,9,'[[1800000037.3468869,"Wake",{"on_request":false}],[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(4,10,'[[1800000037.3468869,"Observed",{"classification":"success","state":"done","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(5,3,'[[1800000037.3468869,"Start",{"seed":1993598526,"usual":[],"floor_until":0.0,"baseline":""}],[1800000037.3468869,"Wake",{"on_request":false}],[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,4,'[[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,5,'[[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,6,'[[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,7,'[[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,8,'[[1800000037.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,9,'[[1800000037.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 200","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":0.34688687324523926}]]');
INSERT INTO "journal" VALUES(5,11,'[[1800000040.3468869,"Wake",{"on_request":false}],[1800000040.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,12,'[[1800000040.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":3.3468868732452393}]]');
INSERT INTO "journal" VALUES(5,14,'[[1800000043.3468869,"Wake",{"on_request":false}],[1800000043.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,15,'[[1800000043.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":6.346886873245239}]]');
INSERT INTO "journal" VALUES(5,17,'[[1800000046.3468869,"Wake",{"on_request":false}],[1800000046.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,18,'[[1800000046.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":9.34688687324524}]]');
INSERT INTO "journal" VALUES(5,20,'[[1800000049.3468869,"Wake",{"on_request":false}],[1800000049.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,21,'[[1800000049.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":12.34688687324524}]]');
INSERT INTO "journal" VALUES(5,23,'[[1800000052.3468869,"Wake",{"on_request":false}],[1800000052.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,24,'[[1800000052.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":15.34688687324524}]]');
INSERT INTO "journal" VALUES(5,26,'[[1800000055.3468869,"Wake",{"on_request":false}],[1800000055.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,27,'[[1800000055.3468869,"Observed",{"classification":"pending","state":"0 of 1 check done","transport":"HTTP 304","detail":"Unfinished: \"CI / test (in_progress)\".","running":true,"progress":"1 in_progress","age":18.34688687324524}]]');
INSERT INTO "journal" VALUES(5,29,'[[1800000058.3468869,"Wake",{"on_request":false}],[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,30,'[[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,31,'[[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,32,'[[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,33,'[[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,34,'[[1800000058.3468869,"Charge",{}]]');
INSERT INTO "journal" VALUES(5,35,'[[1800000058.3468869,"Observed",{"classification":"terminal_failure","state":"1 failed","transport":"HTTP 304","detail":"Failed: \"CI / test\".","progress":"1 failure","age":21.34688687324524}]]');
INSERT INTO "journal" VALUES(6,1,'[[1800000058.3468869,"Halt",{"reason":"handed_off"}]]');
INSERT INTO "journal" VALUES(7,3,'[[1800000058.502,"Start",{"seed":3622247752,"usual":[],"floor_until":0.0,"baseline":""}],[1800000058.502,"Wake",{"on_request":false}],[1800000058.502,"Charge",{}]]');
INSERT INTO "journal" VALUES(7,4,'[[1800000058.502,"Observed",{"classification":"success","state":"done","transport":"HTTP 200","result":"{\"status\": \"done\"}"}]]');
INSERT INTO "journal" VALUES(8,3,'[[1800000658.348887,"Start",{"seed":3027568760,"usual":[],"floor_until":0.0,"baseline":""}],[1800000658.348887,"Wake",{"on_request":false}],[1800000658.348887,"Charge",{}]]');
INSERT INTO "journal" VALUES(8,4,'[[1800000658.348887,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(9,3,'[[1800001258.348887,"Start",{"seed":1890106465,"usual":[],"floor_until":0.0,"baseline":""}],[1800001258.348887,"Wake",{"on_request":false}],[1800001258.348887,"Charge",{}]]');
INSERT INTO "journal" VALUES(9,4,'[[1800001258.348887,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(10,3,'[[1800001858.348887,"Start",{"seed":1727929658,"usual":[],"floor_until":0.0,"baseline":""}],[1800001858.348887,"Wake",{"on_request":false}],[1800001858.348887,"Charge",{}]]');
INSERT INTO "journal" VALUES(10,4,'[[1800001858.348887,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(11,3,'[[1800002458.348887,"Start",{"seed":602018078,"usual":[],"floor_until":0.0,"baseline":""}],[1800002458.348887,"Wake",{"on_request":false}],[1800002458.348887,"Charge",{}]]');
INSERT INTO "journal" VALUES(11,4,'[[1800002458.348887,"Observed",{"classification":"success","state":"done","transport":"HTTP 200","result":"{\"status\": \"done\"}"}]]');
INSERT INTO "journal" VALUES(12,3,'[[1800002458.546887,"Start",{"seed":4039614248,"usual":[],"floor_until":0.0,"baseline":""}],[1800002458.546887,"Wake",{"on_request":false}],[1800002458.546887,"Observed",{"classification":"pending","state":"0 of 2 succeeded","transport":"read"}]]');
INSERT INTO "journal" VALUES(12,4,'[[1800002458.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(12,5,'[[1800002458.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(12,6,'[[1800002460.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(12,9,'[[1800002460.546887,"News",{}],[1800002460.5469868,"Wake",{"on_request":false}],[1800002460.5469868,"Observed",{"classification":"terminal_failure","state":"1 of 2 succeeded","transport":"read"}]]');
INSERT INTO "journal" VALUES(13,3,'[[1800002458.546887,"Start",{"seed":3305182248,"usual":[],"floor_until":0.0,"baseline":""}],[1800002458.546887,"Wake",{"on_request":false}],[1800002458.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(13,4,'[[1800002458.546887,"Observed",{"classification":"success","state":"done","transport":"HTTP 200","result":"{\"status\": \"done\"}"}]]');
INSERT INTO "journal" VALUES(14,3,'[[1800002458.546887,"Start",{"seed":65628985,"usual":[],"floor_until":0.0,"baseline":""}],[1800002458.546887,"Wake",{"on_request":false}],[1800002458.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(14,4,'[[1800002458.546887,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(14,6,'[[1800002460.546887,"Wake",{"on_request":false}],[1800002460.546887,"Charge",{}]]');
INSERT INTO "journal" VALUES(14,7,'[[1800002460.546887,"Observed",{"classification":"terminal_failure","state":"failed","transport":"HTTP 200"}]]');
INSERT INTO "journal" VALUES(17,1,'[[1800002460.5469868,"Halt",{"reason":"user_cancelled"}]]');
INSERT INTO "journal" VALUES(18,3,'[[1800002460.5469868,"Start",{"seed":3620148855,"usual":[],"floor_until":0.0,"baseline":""}],[1800002460.5469868,"Wake",{"on_request":false}],[1800002460.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,4,'[[1800002460.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(18,6,'[[1800002462.5469868,"Wake",{"on_request":false}],[1800002462.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,7,'[[1800002462.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(18,9,'[[1800002464.5469868,"Wake",{"on_request":false}],[1800002464.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,10,'[[1800002464.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(18,12,'[[1800002466.5469868,"Wake",{"on_request":false}],[1800002466.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,13,'[[1800002466.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(18,15,'[[1800002468.5469868,"Wake",{"on_request":false}],[1800002468.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,16,'[[1800002468.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
INSERT INTO "journal" VALUES(18,18,'[[1800002470.5469868,"Wake",{"on_request":false}],[1800002470.5469868,"Charge",{}]]');
INSERT INTO "journal" VALUES(18,19,'[[1800002470.5469868,"Observed",{"classification":"pending","state":"running","transport":"HTTP 200","running":true}]]');
CREATE TABLE logs (
    loop INTEGER NOT NULL REFERENCES loops ON DELETE CASCADE,
    job TEXT NOT NULL,
    log BLOB NOT NULL,
    UNIQUE (loop, job)
);
INSERT INTO "logs" VALUES(2,'output',X'7801AB562A2E492C292D56B252504A4BCCCC494D51D251504A2D2ACA2F0209391617A7169564E6E7B98244AC1412C17C0543055B5B0523A55A00890F1427');
INSERT INTO "logs" VALUES(3,'output',X'7801AB562A2E492C292D56B252502A2ACDCBCBCC4B57AA0500527C0780');
INSERT INTO "logs" VALUES(4,'run 2',X'7801AB562A2E492C292D56B252504A4BCCCC494D51AA0500498B06E4');
INSERT INTO "logs" VALUES(5,'CI / test',X'780133323032D73530D435340D31B0B0323000223D0308885248CECFC9494D2E494D513052C82C49CD2DE632C2A7DC554141C1B1B838B5A824333FCFB5A828BFC84A2111CC573054B0B55530C2AFDDCDD1D3C7D545A124B5B8A4581F44C61797E6EA15545A59C1385C00026D2F08');
INSERT INTO "logs" VALUES(8,'output',X'7801AB562A2E492C292D56B252504A4BCCCC494D51AA0500498B06E4');
INSERT INTO "logs" VALUES(9,'output',X'7801AB562A2E492C292D56B252504A4BCCCC494D51AA0500498B06E4');
INSERT INTO "logs" VALUES(10,'output',X'7801AB562A2E492C292D56B252504A4BCCCC494D51AA0500498B06E4');
INSERT INTO "logs" VALUES(14,'output',X'7801AB562A2E492C292D56B252504A4BCCCC494D51AA0500498B06E4');
CREATE TABLE loops (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    label TEXT NOT NULL,
    remote INTEGER NOT NULL,
    monitor TEXT,
    target TEXT NOT NULL,
    family TEXT NOT NULL,
    given TEXT NOT NULL,
    definition TEXT NOT NULL,
    permit TEXT NOT NULL,
    diagnosis TEXT,
    sample TEXT,
    -- Seconds from first look to success, when the loop saw the job both running and done.
    took REAL,
    -- Set once the loop has stopped and its diagnosis is stored.
    finished REAL
, parent TEXT REFERENCES loops (id) ON DELETE CASCADE);
INSERT INTO "loops" VALUES(1,'loop_d3bf8ef70d72',1800000000.001,'passed',0,NULL,'88a25caf64f9d756','a6d31aa20005091c','{"probe":{"type":"http","url":"http://127.0.0.1:37817/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"passed"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:37817/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"passed"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,1.43458869457244873047e+01,1.80000001534688687325e+09,NULL);
INSERT INTO "loops" VALUES(2,'loop_99d1d406fdb4',1.80000001534688687325e+09,'failed',0,NULL,'b7a428f4eeeab93d','16102c802807b39a','{"probe":{"type":"http","url":"http://127.0.0.1:45731/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"failed"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:45731/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"failed"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:45731/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"failed","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s07b1e44ce1d"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\", \"error\": \"AssertionError: assert 1 == 2\"}","failed_tests":[],"locations":[],"signature":"s07b1e44ce1d","signatures":["s07b1e44ce1d"],"cause":"code","cause_line":"{\"status\": \"failed\", \"error\": \"AssertionError: assert 1 == 2\"}","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000001734688687325e+09,NULL);
INSERT INTO "loops" VALUES(3,'loop_24f0cc20d9c0',1.80000001734688687325e+09,'timed out',0,NULL,'a5bd3fb8f0c6d2ef','b055f10adaffec47','{"probe":{"type":"http","url":"http://127.0.0.1:40859/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":20.0,"timeout_is_failure":false},"pacing":{"interval":5.0},"name":"timed out"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:40859/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":20.0,"timeout_is_failure":false,"max_polls":9},"pacing":{"interval":5.0,"max_interval":60.0,"backoff":"fixed"},"name":"timed out"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:40859/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"running","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s467c4542715"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"running\"}","failed_tests":[],"locations":[],"signature":"s467c4542715","signatures":["s467c4542715"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000003734688687325e+09,NULL);
INSERT INTO "loops" VALUES(4,'loop_e186b9d3a61e',1.80000003734688687325e+09,'sampled',0,NULL,'f5cb6c4285722e01','6910bad07e09a592','{"probe":{"type":"http","url":"http://127.0.0.1:43631/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"sample":{"runs":3},"name":"sampled"}','{"probe":{"type":"http","url":"http://127.0.0.1:43631/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":8},"pacing":{"backoff":"fixed"},"sample":{"runs":3},"name":"sampled"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:43631/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"done","jobs":[{"names":["run 2"],"count":1,"step":"","link":"","notes":[],"signature":"s2e9a7b88934"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\"}","failed_tests":[],"locations":[],"signature":"s2e9a7b88934","signatures":["s2e9a7b88934"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}','{"planned_runs":3,"runs":3,"failures":1,"could_not_start":0,"complete":true,"verdict":"flaky","failure_rate":0.3333,"failure_rate_interval":[0.017,0.8646],"failure_groups":[{"signature":"s2e9a7b88934","count":1,"first_run":2,"transport":"HTTP 200"}],"seconds":{"count":2,"median":0.0,"p95":0.0,"min":0.0,"max":0.0,"stdev":0.0}}',NULL,1.80000003734688687325e+09,NULL);
INSERT INTO "loops" VALUES(5,'loop_c589d87976bb',1.80000003734688687325e+09,'red build',0,NULL,'e744c851776127b0','834bdad1c929d833','{"probe":{"type":"github","repo":"octo/app","ref":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7","checks":[],"ignore":[],"required_only":false,"follow":false,"grace":120.0,"host":"github.com","sha":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7"},"budget":{"timeout":300.0,"timeout_is_failure":false},"pacing":{},"name":"red build"}','{"probe":{"type":"github","timeout":30.0,"repo":"octo/app","ref":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7","checks":[],"ignore":[],"required_only":false,"follow":false,"grace":120.0,"host":"github.com","sha":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7"},"budget":{"timeout":300.0,"timeout_is_failure":false,"max_polls":305},"pacing":{"interval":1.0,"max_interval":30.0,"backoff":"adaptive"},"name":"red build"}','{"idempotency":"the github provider only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{"PATH":"/bin:/usr/bin","HOME":"/nonexistent","GITHUB_API_URL":"http://127.0.0.1:42783"},"secret_digests":{"GH_TOKEN":"76a204"},"held":"","members":[],"machine":""}','{"ran":"octo/app at dd01903","commit":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7","link":"https://github.com/octo/app/actions/runs/1002","expected":"every check passes","seen":"1 failed","jobs":[{"names":["CI / test"],"count":1,"step":"Run tests","link":"https://github.com/octo/app/actions/runs/1002/job/1003","notes":[],"signature":"sd59f5f1d6de"}],"other_failed_jobs":0,"excerpt":"collected 2 items\nE   AssertionError: assert 1 == 2\nFAILED tests/test_sum.py::test_sum","failed_tests":["tests/test_sum.py::test_sum"],"locations":[],"signature":"sd59f5f1d6de","signatures":["sd59f5f1d6de"],"cause":"code","cause_line":"E AssertionError: assert 1 == 2","streak":1,"history":[],"rerun":"gh run rerun 1002 --failed --repo octo/app"}',NULL,NULL,1.80000005834688687325e+09,NULL);
INSERT INTO "loops" VALUES(6,'loop_c9f258a72822',1.80000005834688687325e+09,'monitored',0,NULL,'ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,1.80000005834688687325e+09,NULL);
INSERT INTO "loops" VALUES(7,'loop_181ca4a8376a',1800000058.501,'monitored',0,'monitor_5aea43369791','ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,1800000058.502,NULL);
INSERT INTO "loops" VALUES(8,'loop_879408b2a06f',1.80000065834788680077e+09,'monitored',0,'monitor_5aea43369791','ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:43355/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"failed","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s2e9a7b88934"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\"}","failed_tests":[],"locations":[],"signature":"s2e9a7b88934","signatures":["s2e9a7b88934"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000065834888696671e+09,NULL);
INSERT INTO "loops" VALUES(9,'loop_3e8bf86f4f0c',1.80000125834788680077e+09,'monitored',0,'monitor_5aea43369791','ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:43355/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"failed","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s2e9a7b88934"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\"}","failed_tests":[],"locations":[],"signature":"s2e9a7b88934","signatures":["s2e9a7b88934"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000125834888696671e+09,NULL);
INSERT INTO "loops" VALUES(10,'loop_d55053ce96af',1.80000185834788680077e+09,'monitored',0,'monitor_5aea43369791','ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:43355/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"failed","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s2e9a7b88934"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\"}","failed_tests":[],"locations":[],"signature":"s2e9a7b88934","signatures":["s2e9a7b88934"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000185834888696671e+09,NULL);
INSERT INTO "loops" VALUES(11,'loop_dd1582b3b8e8',1.80000245834788680077e+09,'monitored',0,'monitor_5aea43369791','ecdae8d13af26ef8','344854239acf260a','{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"monitored"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,1.80000245834888696671e+09,NULL);
INSERT INTO "loops" VALUES(12,'loop_dfb75e32cc5a',1.80000245854688692093e+09,'group',0,NULL,'d2a09ed6661b0775','81d25a0cc278dfd3','{"probe":{"type":"all","of":[{"probe":{"type":"http","url":"http://127.0.0.1:32823/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"pacing":{}},{"probe":{"type":"http","url":"http://127.0.0.1:34047/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"pacing":{}}]},"budget":{"timeout":300.0,"timeout_is_failure":false},"pacing":{},"name":"group"}','{"probe":{"type":"all","timeout":30.0,"of":[{"probe":{"type":"http","url":"http://127.0.0.1:32823/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"pacing":{}},{"probe":{"type":"http","url":"http://127.0.0.1:34047/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"pacing":{}}]},"budget":{"timeout":300.0,"timeout_is_failure":false,"max_polls":125},"pacing":{"interval":2.5,"max_interval":60.0,"backoff":"fixed"},"name":"group"}','{"idempotency":"each member was admitted by itself","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{"PATH":"/bin:/usr/bin","HOME":"/nonexistent","GITHUB_API_URL":"http://127.0.0.1:42783"},"secret_digests":{"GH_TOKEN":"76a204"},"held":"","members":[{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""},{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}],"machine":""}',NULL,NULL,NULL,1.80000246054698681831e+09,NULL);
INSERT INTO "loops" VALUES(13,'loop_278979d56d6c',1.80000245854688692093e+09,'GET http://127.0.0.1:32823/jobs/42',0,NULL,'cc2172b51d96aabf','ccb2941740d2dfd6','{"probe":{"type":"http","url":"http://127.0.0.1:32823/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":300.0,"timeout_is_failure":false},"pacing":{}}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:32823/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":300.0,"timeout_is_failure":false,"max_polls":6005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"}}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,1.80000245854688692093e+09,'loop_dfb75e32cc5a');
INSERT INTO "loops" VALUES(14,'loop_45b1e38ca40b',1.80000245854688692093e+09,'GET http://127.0.0.1:34047/jobs/42',0,NULL,'1d18797a912b5dbc','69181b8a9abe2c0b','{"probe":{"type":"http","url":"http://127.0.0.1:34047/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":300.0,"timeout_is_failure":false},"pacing":{}}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:34047/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":300.0,"timeout_is_failure":false,"max_polls":6005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"}}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}','{"ran":"GET http://127.0.0.1:34047/jobs/42","commit":null,"link":null,"expected":"status is \"done\"","seen":"failed","jobs":[{"names":["output"],"count":1,"step":"","link":"","notes":[],"signature":"s2e9a7b88934"}],"other_failed_jobs":0,"excerpt":"{\"status\": \"failed\"}","failed_tests":[],"locations":[],"signature":"s2e9a7b88934","signatures":["s2e9a7b88934"],"cause":"unknown","cause_line":"","streak":1,"history":[],"rerun":null}',NULL,NULL,1.80000246054688692093e+09,'loop_dfb75e32cc5a');
INSERT INTO "loops" VALUES(15,'loop_ffd00628273c',1.80000246054698681831e+09,'of ops',2,NULL,'111c82127886d2f8','44b57a4be101cafc','{"probe":{"type":"tcp","host":"db.example","port":5432},"budget":{"timeout":300.0,"timeout_is_failure":false},"pacing":{},"name":"of ops"}','{"probe":{"type":"tcp","timeout":30.0,"host":"db.example","port":5432},"budget":{"timeout":300.0,"timeout_is_failure":false,"max_polls":305},"pacing":{"interval":1.0,"max_interval":30.0,"backoff":"adaptive"},"name":"of ops"}','{"idempotency":"a TCP connection that sends nothing","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":true,"token":2,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "loops" VALUES(16,'loop_9dfebbb7596a',1.80000246054698681831e+09,'never started',0,NULL,'c711f5c8bbe644fd','d73bbda963a44fda','{"probe":{"type":"http","url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"never started"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"never started"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "loops" VALUES(17,'loop_57ffee6804cd',1.80000246054698681831e+09,'cancelled',0,NULL,'c711f5c8bbe644fd','d73bbda963a44fda','{"probe":{"type":"http","url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"cancelled"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"cancelled"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,1.80000246054698681831e+09,NULL);
INSERT INTO "loops" VALUES(18,'loop_6819dde6e74a',1.80000246054698681831e+09,'left running',0,NULL,'c711f5c8bbe644fd','d73bbda963a44fda','{"probe":{"type":"http","url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"left running"}','{"probe":{"type":"http","timeout":30.0,"url":"http://127.0.0.1:34313/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false,"max_polls":12005},"pacing":{"interval":0.05,"max_interval":30.0,"backoff":"adaptive"},"name":"left running"}','{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""}',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE memories (loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE, memory TEXT NOT NULL);
INSERT INTO "memories" VALUES(1,'{"has_answered":true}');
INSERT INTO "memories" VALUES(2,'{"has_answered":true}');
INSERT INTO "memories" VALUES(3,'{"has_answered":true}');
INSERT INTO "memories" VALUES(4,'{"has_answered":true}');
INSERT INTO "memories" VALUES(5,'{"began":1800000037.3468869,"located":true,"repo":"octo/app","sha":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7","commit":{"timeline":{"began":1800000037.3468869,"newest":1800000037.3468869,"change":1800000058.3468869,"complete_at":1800000037.3468869,"seen":["e9454ae6817df326"],"results":"64154ed1a9abf675"},"runs":"59ad48cce1320148","link":"https://github.com/octo/app/actions/runs/1002","culprits":[{"kind":"job","id":1003,"name":"test","result":"failed","raw":"failure","link":"https://github.com/octo/app/actions/runs/1002/job/1003","began":1800000037.0,"ended":1800000057.0,"app":15368,"parent":"CI","run_id":1002,"path":".github/workflows/ci.yml","event":"push","version":"2027-01-15 08:00:37+00:00 2027-01-15 08:00:57+00:00 failure"}],"result":{"sha":"dd01903921ea24941c26a48f2cec24e0bb0e8cc7","seen":["f77cfd876ef9b13d"],"faulty":["f77cfd876ef9b13d"],"latest":1800000037.0,"runs":[[".github/workflows/ci.yml","push"]]},"has_checks":true,"has_runs":true,"workflows":{".github/workflows/ci.yml":[]},"latest_statuses":"4f53cda18c2baa0c"},"history":{"octo/app":{"merge_group":{},"pull_request_target":{},"pull_request":{},"push":{}}}}');
INSERT INTO "memories" VALUES(7,'{"has_answered":true}');
INSERT INTO "memories" VALUES(8,'{"has_answered":true}');
INSERT INTO "memories" VALUES(9,'{"has_answered":true}');
INSERT INTO "memories" VALUES(10,'{"has_answered":true}');
INSERT INTO "memories" VALUES(11,'{"has_answered":true}');
INSERT INTO "memories" VALUES(12,'{"members":["loop_278979d56d6c","loop_45b1e38ca40b"],"decided_by":"loop_45b1e38ca40b"}');
INSERT INTO "memories" VALUES(13,'{"has_answered":true}');
INSERT INTO "memories" VALUES(14,'{"has_answered":true}');
INSERT INTO "memories" VALUES(18,'{"has_answered":true}');
CREATE TABLE monitors (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    remote INTEGER NOT NULL,
    -- When the worker must next act on it. In the past while one of its loops is open.
    due_at REAL NOT NULL,
    finished REAL,
    plan TEXT NOT NULL,
    state TEXT NOT NULL
);
INSERT INTO "monitors" VALUES(1,'monitor_5aea43369791','loop_c9f258a72822',0,1.80000305834688687325e+09,NULL,'{"label":"monitored","source":"loop_c9f258a72822","definition":{"probe":{"type":"http","url":"http://127.0.0.1:43355/jobs/42","method":"GET","headers":{}},"states":{"field":"status","success":["done"],"pending":["queued","running"],"failure":["failed"],"cancelled":[],"blocked":[],"skipped":[],"pending_codes":[]},"budget":{"timeout":600.0,"timeout_is_failure":false},"pacing":{},"name":"monitored"},"permit":{"idempotency":"HTTP GET only reads","project":"/project","granted":false,"reader":false,"resolved":"","report":"","remote":false,"token":0,"grants":[],"settings":[],"environ":{},"secret_digests":{},"held":"","members":[],"machine":""},"created":1800000058.3468869,"expires_at":1800604858.3468869,"timezone":"Etc/UTC","schedule":"every 10m","every":600.0,"cron":null,"repeat":true,"every_time":false,"damped":false,"notify":["team"],"fingerprints":["28 a89e2e0a"]}','{"due_at":1800003058.3468869,"loop":null,"occurrences":5,"polls":5,"requests":5,"told":"passing","latest":"passing","passes":[],"is_flapping":false,"points":[],"points_told":[],"is_rerun":false,"baseline":"","memory":{},"offset":null,"gaps":[],"gap_count":0,"trouble":"","channel_problems":{"team":"The secret UNSET_HOOK is not set. Set UNSET_HOOK where fable-loop runs, or name its source under [secrets] in config.toml"},"stop_reason":null,"outcome":"running","stopped_at":null}');
CREATE TABLE owners (id TEXT PRIMARY KEY, heartbeat REAL NOT NULL, machine TEXT NOT NULL, pid INTEGER NOT NULL);
CREATE TABLE results (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    scope TEXT NOT NULL,
    run TEXT NOT NULL,
    revision TEXT NOT NULL,
    signature TEXT NOT NULL,
    at REAL NOT NULL
);
INSERT INTO "results" VALUES(1,'0 a6d31aa20005091c','88a25caf64f9d756','','',1.80000001534688687325e+09);
INSERT INTO "results" VALUES(2,'0 16102c802807b39a','b7a428f4eeeab93d','','s07b1e44ce1d',1.80000001734688687325e+09);
INSERT INTO "results" VALUES(5,'0 github.com/octo/app dd01903921ea24941c26a48f2cec24e0bb0e8cc7','dd01903921ea24941c26a48f2cec24e0bb0e8cc7 59ad48cce1320148','dd01903921ea24941c26a48f2cec24e0bb0e8cc7','sd59f5f1d6de',1.80000005834688687325e+09);
INSERT INTO "results" VALUES(7,'0 344854239acf260a','ecdae8d13af26ef8','','',1800000058.502);
INSERT INTO "results" VALUES(8,'0 344854239acf260a','ecdae8d13af26ef8','','s2e9a7b88934',1.80000065834888696671e+09);
INSERT INTO "results" VALUES(9,'0 344854239acf260a','ecdae8d13af26ef8','','s2e9a7b88934',1.80000125834888696671e+09);
INSERT INTO "results" VALUES(10,'0 344854239acf260a','ecdae8d13af26ef8','','s2e9a7b88934',1.80000185834888696671e+09);
INSERT INTO "results" VALUES(11,'0 344854239acf260a','ecdae8d13af26ef8','','',1.80000245834888696671e+09);
INSERT INTO "results" VALUES(12,'0 81d25a0cc278dfd3','d2a09ed6661b0775','','',1.80000246054698681831e+09);
INSERT INTO "results" VALUES(13,'0 ccb2941740d2dfd6','cc2172b51d96aabf','','',1.80000245854688692093e+09);
INSERT INTO "results" VALUES(14,'0 69181b8a9abe2c0b','1d18797a912b5dbc','','s2e9a7b88934',1.80000246054688692093e+09);
CREATE TABLE searchable (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    outcome TEXT NOT NULL,
    -- When it finished. Before that, about when it will have.
    active_until REAL NOT NULL,
    words TEXT NOT NULL
);
INSERT INTO "searchable" VALUES(1,'success',1.80000001534688687325e+09,'passed
http http://127.0.0.1:37817/jobs/42 get');
INSERT INTO "searchable" VALUES(2,'failure',1.80000001734688687325e+09,'failed
http http://127.0.0.1:45731/jobs/42 get
get http://127.0.0.1:45731/jobs/42
{"status": "failed", "error": "assertionerror: assert 1 == 2"}
terminal_failure');
INSERT INTO "searchable" VALUES(3,'incomplete',1.80000003734688687325e+09,'timed out
http http://127.0.0.1:40859/jobs/42 get
get http://127.0.0.1:40859/jobs/42
{"status": "running"}
running
deadline');
INSERT INTO "searchable" VALUES(4,'failure',1.80000003734688687325e+09,'sampled
http http://127.0.0.1:43631/jobs/42 get
get http://127.0.0.1:43631/jobs/42
{"status": "failed"}
done
sample_complete');
INSERT INTO "searchable" VALUES(5,'failure',1.80000005834688687325e+09,'red build
github octo/app dd01903921ea24941c26a48f2cec24e0bb0e8cc7 github.com dd01903921ea24941c26a48f2cec24e0bb0e8cc7
octo/app at dd01903
dd01903921ea24941c26a48f2cec24e0bb0e8cc7
e assertionerror: assert 1 == 2
tests/test_sum.py::test_sum
failed: "ci / test".
collected 2 items
failed tests/test_sum.py::test_sum
run tests
ci / test
1 failed
terminal_failure');
INSERT INTO "searchable" VALUES(7,'success',1800000058.502,'monitored
http http://127.0.0.1:43355/jobs/42 get');
INSERT INTO "searchable" VALUES(8,'failure',1.80000065834888696671e+09,'monitored
http http://127.0.0.1:43355/jobs/42 get
get http://127.0.0.1:43355/jobs/42
{"status": "failed"}
failed
terminal_failure');
INSERT INTO "searchable" VALUES(9,'failure',1.80000125834888696671e+09,'monitored
http http://127.0.0.1:43355/jobs/42 get
get http://127.0.0.1:43355/jobs/42
{"status": "failed"}
failed
terminal_failure');
INSERT INTO "searchable" VALUES(10,'failure',1.80000185834888696671e+09,'monitored
http http://127.0.0.1:43355/jobs/42 get
get http://127.0.0.1:43355/jobs/42
{"status": "failed"}
failed
terminal_failure');
INSERT INTO "searchable" VALUES(11,'success',1.80000245834888696671e+09,'monitored
http http://127.0.0.1:43355/jobs/42 get');
INSERT INTO "searchable" VALUES(12,'failure',1.80000246054698681831e+09,'group
all http http://127.0.0.1:32823/jobs/42 get http http://127.0.0.1:34047/jobs/42 get
1 of 2 succeeded
terminal_failure');
INSERT INTO "searchable" VALUES(13,'success',1.80000245854688692093e+09,'get http://127.0.0.1:32823/jobs/42
http http://127.0.0.1:32823/jobs/42 get');
INSERT INTO "searchable" VALUES(14,'failure',1.80000246054688692093e+09,'get http://127.0.0.1:34047/jobs/42
http http://127.0.0.1:34047/jobs/42 get
{"status": "failed"}
failed
terminal_failure');
INSERT INTO "searchable" VALUES(15,'running',1.80000276054698681831e+09,'of ops
db.example:5432 tcp db.example 5432');
INSERT INTO "searchable" VALUES(16,'running',1.80000306054698681831e+09,'never started
http http://127.0.0.1:34313/jobs/42 get');
INSERT INTO "searchable" VALUES(17,'cancelled',1.80000246054698681831e+09,'cancelled
http http://127.0.0.1:34313/jobs/42 get
user_cancelled');
INSERT INTO "searchable" VALUES(18,'running',1.80000306054698681831e+09,'left running
http http://127.0.0.1:34313/jobs/42 get');
CREATE TABLE shared (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "shared" VALUES('prune','true',1.80000251834788680077e+09);
CREATE TABLE states (
    loop INTEGER PRIMARY KEY REFERENCES loops ON DELETE CASCADE,
    owner TEXT,
    fence INTEGER NOT NULL DEFAULT 0,
    attended REAL NOT NULL DEFAULT 0,
    state TEXT NOT NULL
);
INSERT INTO "states" VALUES(1,NULL,1,0.0,'{"steps":16,"seed":2399300763,"started_at":1800000000.001,"deadline":1800000600.001,"updated_at":1800000015.3468869,"polls":5,"requests":5,"due_at":1800000015.3468869,"floor_until":1800000012.4495401,"wait_reason":"interval","on_last_look":false,"look_open":false,"look_began":1800000015.3468869,"look_ended":1800000015.3468869,"previous_look_ended":1800000013.3468869,"latency":0.0013916992187500005,"classification":"success","seen":"done","transport":"HTTP 200","detail":"","is_news":true,"value":"done","progress":"","result":"{\"status\": \"done\"}","running":false,"answered_at":1800000015.3468869,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000015.3468869,"moves":2,"held_since":1800000015.3468869,"lapses":0,"unconfirmed":false,"errors":2,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000000.001,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"condition_met","outcome":"success","stopped_at":1800000015.3468869}');
INSERT INTO "states" VALUES(2,NULL,1,0.0,'{"steps":7,"seed":1946265999,"started_at":1800000015.3468869,"deadline":1800000615.3468869,"updated_at":1800000017.3468869,"polls":2,"requests":2,"due_at":1800000017.3468869,"floor_until":0.0,"wait_reason":"interval","on_last_look":false,"look_open":false,"look_began":1800000017.3468869,"look_ended":1800000017.3468869,"previous_look_ended":1800000015.3468869,"latency":0.0,"classification":"terminal_failure","seen":"failed","transport":"HTTP 200","detail":"","is_news":true,"value":"failed","progress":"","result":"","running":false,"answered_at":1800000017.3468869,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000017.3468869,"moves":1,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000015.3468869,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800000017.3468869}');
INSERT INTO "states" VALUES(3,NULL,1,0.0,'{"steps":17,"seed":598576707,"started_at":1800000017.3468869,"deadline":1800000037.3468869,"updated_at":1800000037.3468869,"polls":5,"requests":5,"due_at":1800000037.3468869,"floor_until":0.0,"wait_reason":"deadline","on_last_look":true,"look_open":false,"look_began":1800000037.0968869,"look_ended":1800000037.0968869,"previous_look_ended":1800000032.3468869,"latency":0.0,"classification":"pending","seen":"running","transport":"HTTP 200","detail":"","is_news":false,"value":"running","progress":"","result":"","running":true,"answered_at":1800000037.0968869,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000017.3468869,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000017.3468869,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"deadline","outcome":"incomplete","stopped_at":1800000037.3468869}');
INSERT INTO "states" VALUES(4,NULL,1,0.0,'{"steps":10,"seed":3081262092,"started_at":1800000037.3468869,"deadline":1800000637.3468869,"updated_at":1800000037.3468869,"polls":3,"requests":3,"due_at":1800000037.3468869,"floor_until":0.0,"wait_reason":"back_to_back","on_last_look":false,"look_open":false,"look_began":1800000037.3468869,"look_ended":1800000037.3468869,"previous_look_ended":1800000037.3468869,"latency":0.0,"classification":"success","seen":"done","transport":"HTTP 200","detail":"","is_news":true,"value":"done","progress":"","result":"","running":false,"answered_at":1800000037.3468869,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000037.3468869,"moves":2,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000037.3468869,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":2,"failed":1,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"sample_complete","outcome":"failure","stopped_at":1800000037.3468869}');
INSERT INTO "states" VALUES(5,NULL,1,0.0,'{"steps":35,"seed":1993598526,"started_at":1800000037.3468869,"deadline":1800000337.3468869,"updated_at":1800000058.3468869,"polls":8,"requests":18,"due_at":1800000058.3468869,"floor_until":0.0,"wait_reason":"interval","on_last_look":false,"look_open":false,"look_began":1800000058.3468869,"look_ended":1800000058.3468869,"previous_look_ended":1800000055.3468869,"latency":0.0,"classification":"terminal_failure","seen":"1 failed","transport":"HTTP 304","detail":"Failed: \"CI / test\".","is_news":true,"value":"1 failed","progress":"1 failure","result":"","running":false,"answered_at":1800000058.3468869,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000058.3468869,"moves":1,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000037.0,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800000058.3468869}');
INSERT INTO "states" VALUES(6,NULL,1,0.0,'{"steps":1,"seed":0,"started_at":null,"deadline":0.0,"updated_at":1800000058.3468869,"polls":0,"requests":0,"due_at":0.0,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":0.0,"look_ended":0.0,"previous_look_ended":0.0,"latency":0.0,"classification":"pending","seen":"","transport":"","detail":"","is_news":false,"value":null,"progress":"","result":"","running":false,"answered_at":null,"reached":false,"ever_present":false,"baseline":"","moved_at":0.0,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":0.0,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"handed_off","outcome":"incomplete","stopped_at":1800000058.3468869}');
INSERT INTO "states" VALUES(7,NULL,1,0.0,'{"steps":4,"seed":3622247752,"started_at":1800000058.502,"deadline":1800000658.502,"updated_at":1800000058.502,"polls":1,"requests":1,"due_at":1800000058.502,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800000058.502,"look_ended":1800000058.502,"previous_look_ended":0.0,"latency":0.0,"classification":"success","seen":"done","transport":"HTTP 200","detail":"","is_news":true,"value":"done","progress":"","result":"{\"status\": \"done\"}","running":false,"answered_at":1800000058.502,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000058.502,"moves":0,"held_since":1800000058.502,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000058.502,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"condition_met","outcome":"success","stopped_at":1800000058.502}');
INSERT INTO "states" VALUES(8,NULL,1,0.0,'{"steps":4,"seed":3027568760,"started_at":1800000658.348887,"deadline":1800001258.348887,"updated_at":1800000658.348887,"polls":1,"requests":1,"due_at":1800000658.348887,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800000658.348887,"look_ended":1800000658.348887,"previous_look_ended":0.0,"latency":0.0,"classification":"terminal_failure","seen":"failed","transport":"HTTP 200","detail":"","is_news":true,"value":"failed","progress":"","result":"","running":false,"answered_at":1800000658.348887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800000658.348887,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800000658.348887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800000658.348887}');
INSERT INTO "states" VALUES(9,NULL,1,0.0,'{"steps":4,"seed":1890106465,"started_at":1800001258.348887,"deadline":1800001858.348887,"updated_at":1800001258.348887,"polls":1,"requests":1,"due_at":1800001258.348887,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800001258.348887,"look_ended":1800001258.348887,"previous_look_ended":0.0,"latency":0.0,"classification":"terminal_failure","seen":"failed","transport":"HTTP 200","detail":"","is_news":true,"value":"failed","progress":"","result":"","running":false,"answered_at":1800001258.348887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800001258.348887,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800001258.348887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800001258.348887}');
INSERT INTO "states" VALUES(10,NULL,1,0.0,'{"steps":4,"seed":1727929658,"started_at":1800001858.348887,"deadline":1800002458.348887,"updated_at":1800001858.348887,"polls":1,"requests":1,"due_at":1800001858.348887,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800001858.348887,"look_ended":1800001858.348887,"previous_look_ended":0.0,"latency":0.0,"classification":"terminal_failure","seen":"failed","transport":"HTTP 200","detail":"","is_news":true,"value":"failed","progress":"","result":"","running":false,"answered_at":1800001858.348887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800001858.348887,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800001858.348887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800001858.348887}');
INSERT INTO "states" VALUES(11,NULL,1,0.0,'{"steps":4,"seed":602018078,"started_at":1800002458.348887,"deadline":1800003058.348887,"updated_at":1800002458.348887,"polls":1,"requests":1,"due_at":1800002458.348887,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800002458.348887,"look_ended":1800002458.348887,"previous_look_ended":0.0,"latency":0.0,"classification":"success","seen":"done","transport":"HTTP 200","detail":"","is_news":true,"value":"done","progress":"","result":"{\"status\": \"done\"}","running":false,"answered_at":1800002458.348887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800002458.348887,"moves":0,"held_since":1800002458.348887,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800002458.348887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"condition_met","outcome":"success","stopped_at":1800002458.348887}');
INSERT INTO "states" VALUES(12,NULL,1,0.0,'{"steps":9,"seed":4039614248,"started_at":1800002458.546887,"deadline":1800002758.546887,"updated_at":1800002460.5469868,"polls":2,"requests":3,"due_at":1800002460.546887,"floor_until":0.0,"wait_reason":"news","on_last_look":false,"look_open":false,"look_began":1800002460.5469868,"look_ended":1800002460.5469868,"previous_look_ended":1800002458.546887,"latency":0.0,"classification":"terminal_failure","seen":"1 of 2 succeeded","transport":"read","detail":"","is_news":true,"value":"1 of 2 succeeded","progress":"","result":"","running":false,"answered_at":1800002460.5469868,"reached":true,"ever_present":true,"baseline":"","moved_at":1800002460.5469868,"moves":1,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800002458.546887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800002460.5469868}');
INSERT INTO "states" VALUES(13,NULL,1,0.0,'{"steps":4,"seed":3305182248,"started_at":1800002458.546887,"deadline":1800002758.546887,"updated_at":1800002458.546887,"polls":1,"requests":1,"due_at":1800002458.546887,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":1800002458.546887,"look_ended":1800002458.546887,"previous_look_ended":0.0,"latency":0.0,"classification":"success","seen":"done","transport":"HTTP 200","detail":"","is_news":true,"value":"done","progress":"","result":"{\"status\": \"done\"}","running":false,"answered_at":1800002458.546887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800002458.546887,"moves":0,"held_since":1800002458.546887,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800002458.546887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"condition_met","outcome":"success","stopped_at":1800002458.546887}');
INSERT INTO "states" VALUES(14,NULL,1,0.0,'{"steps":7,"seed":65628985,"started_at":1800002458.546887,"deadline":1800002758.546887,"updated_at":1800002460.546887,"polls":2,"requests":2,"due_at":1800002460.546887,"floor_until":0.0,"wait_reason":"interval","on_last_look":false,"look_open":false,"look_began":1800002460.546887,"look_ended":1800002460.546887,"previous_look_ended":1800002458.546887,"latency":0.0,"classification":"terminal_failure","seen":"failed","transport":"HTTP 200","detail":"","is_news":true,"value":"failed","progress":"","result":"","running":false,"answered_at":1800002460.546887,"reached":true,"ever_present":true,"baseline":"","moved_at":1800002460.546887,"moves":1,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800002458.546887,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"terminal_failure","outcome":"failure","stopped_at":1800002460.546887}');
INSERT INTO "states" VALUES(15,NULL,0,0.0,'{}');
INSERT INTO "states" VALUES(16,NULL,0,0.0,'{}');
INSERT INTO "states" VALUES(17,NULL,1,0.0,'{"steps":1,"seed":0,"started_at":null,"deadline":0.0,"updated_at":1800002460.5469868,"polls":0,"requests":0,"due_at":0.0,"floor_until":0.0,"wait_reason":"","on_last_look":false,"look_open":false,"look_began":0.0,"look_ended":0.0,"previous_look_ended":0.0,"latency":0.0,"classification":"pending","seen":"","transport":"","detail":"","is_news":false,"value":null,"progress":"","result":"","running":false,"answered_at":null,"reached":false,"ever_present":false,"baseline":"","moved_at":0.0,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":0.0,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":"user_cancelled","outcome":"cancelled","stopped_at":1800002460.5469868}');
INSERT INTO "states" VALUES(18,'9df612d28fde41f7',1,0.0,'{"steps":19,"seed":3620148855,"started_at":1800002460.5469868,"deadline":1800003060.5469868,"updated_at":1800002470.5469868,"polls":6,"requests":6,"due_at":1800002472.5469868,"floor_until":0.0,"wait_reason":"interval","on_last_look":false,"look_open":false,"look_began":1800002470.5469868,"look_ended":1800002470.5469868,"previous_look_ended":1800002468.5469868,"latency":0.0,"classification":"pending","seen":"running","transport":"HTTP 200","detail":"","is_news":false,"value":"running","progress":"","result":"","running":true,"answered_at":1800002470.5469868,"reached":true,"ever_present":true,"baseline":"","moved_at":1800002460.5469868,"moves":0,"held_since":null,"lapses":0,"unconfirmed":false,"errors":0,"errors_in_row":0,"unknown_in_row":0,"failure":"","failure_count":0,"failure_since":0.0,"job_began":1800002460.5469868,"usual":[],"fractions":[],"gaps":[],"gap_count":0,"passed":0,"failed":0,"not_started":0,"over_limit":0,"slowest":0.0,"stop_reason":null,"outcome":"running","stopped_at":null}');
CREATE TABLE tokens (
    person INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    digest TEXT UNIQUE,
    created REAL NOT NULL,
    revoked REAL
);
INSERT INTO "tokens" VALUES(2,'ops','f5b8221f952b0fd34964e3812afb5758afe04d8a8dc6d2b4ddec17fa40dd6200',1.80000246054698681831e+09,NULL);
CREATE TABLE worker (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    owner TEXT NOT NULL,
    version TEXT NOT NULL,
    resident INTEGER NOT NULL,
    heartbeat REAL NOT NULL,
    must_stop INTEGER NOT NULL
);
INSERT INTO "worker" VALUES(1,'','0.2.0',1,1800002469.0,0);
CREATE INDEX loops_finished ON loops (finished) WHERE finished IS NOT NULL;
CREATE INDEX loops_done ON loops (monitor, remote, finished) WHERE finished IS NOT NULL;
CREATE INDEX loops_by_target ON loops (target, key);
CREATE INDEX loops_by_family ON loops (family, key) WHERE took IS NOT NULL;
CREATE INDEX loops_by_monitor ON loops (monitor, remote, key);
CREATE INDEX iterations_news ON iterations (loop, n) WHERE is_news;
CREATE INDEX iterations_errors ON iterations (loop, n) WHERE is_error;
CREATE INDEX results_by_scope ON results (scope, at);
CREATE INDEX monitors_due ON monitors (due_at, id) WHERE finished IS NULL;
CREATE INDEX monitors_listed ON monitors (remote, finished);
CREATE INDEX monitors_by_source ON monitors (source);
CREATE INDEX events_unread ON events (remote, is_routine, key DESC) WHERE NOT is_read;
CREATE INDEX events_by_monitor ON events (monitor, key);
CREATE INDEX deliveries_waiting ON deliveries (channel, event) WHERE status = 'waiting';
CREATE INDEX loops_by_parent ON loops (parent) WHERE parent IS NOT NULL;
CREATE INDEX loops_open ON loops (monitor, remote, parent, key) WHERE finished IS NULL;
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE revoked IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('loops',18);
INSERT INTO "sqlite_sequence" VALUES('monitors',1);
INSERT INTO "sqlite_sequence" VALUES('events',2);
COMMIT;
